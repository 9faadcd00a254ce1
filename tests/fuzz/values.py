"""he.loads, the layouts of columns, and hidden values and tokens, under true checksums."""

import contextlib
import pickle
from functools import partial

import pandas as pd

import hecache as he
from hecache import _core, _unpickle
from hecache._column import hidden, serial, strings, tokens
from hecache._pandas import label_bytes, label_types, label_values
from hecache._pandas.labels import as_array
from tests.support import label_files, sql_labels
from tests.support.frozen import FOLDER, described_table
from tests.support.specification import sealed
from tests.support.values import split, with_part

REFUSALS = (he.Error,)
KEY, V2 = he.load_key(FOLDER / "secret.key"), FOLDER.parent / "v2"
MIXED = (V2 / "values" / "mixed").read_bytes()
INDEX = split(MIXED)[-1]
SEPARATOR = b"\n|\n"


def index(body):
    he.loads(with_part(MIXED, -1, sealed(INDEX, body)))


def layout(stores, body):
    column = pd.Series(_unpickle.array(_core.write_column(body, stores, 2)))
    assert len(KEY.decrypt(column)) == len(column)


def is_type(name):
    """A column's dtype makes this check."""
    with contextlib.suppress(ValueError):
        return label_types.kind_of(name)


def labels(load, head, body):
    column = load(sealed(head, body))
    if is_type(column.type):
        assert len(KEY.decrypt(pd.Series(as_array(column)))) == len(column)


def plaintext(canonical, data):
    """Anyone with the public key can choose what a hidden column decrypts to."""
    name, note, *rows = data.split(SEPARATOR) if SEPARATOR in data else (data, b"")
    if is_type(name := name.decode("latin-1")):
        own = strings.Strings.of(rows), None, name, [note]
        assert len(label_values.decode(*own, canonical=canonical)) == len(rows)


def cases():
    yield INDEX[36:-16], index
    arrays = [he.read_parquet(V2 / "formulas" / "rows.parquet").x.array]
    for name in ("formulas/fit", "formulas/deviation", "products/a", "products/b"):
        arrays.append(pickle.loads((V2 / f"{name}.pickle").read_bytes()))
    for array in arrays:
        body, stores = _core.read_column(serial.to_bytes(array._column))
        yield body, partial(layout, stores)

    table = he.read_parquet(V2 / "parquet-labels" / "ours.parquet")
    for name, kind in {"born": hidden, "grade": hidden, "dept": tokens, "site": tokens}.items():
        data = kind.to_bytes(table[name].array._column)
        yield data[36:-16], partial(labels, kind.from_bytes, data)

    clear = [label_files.staff(), sql_labels.people(), described_table()[[2024, 2.5, "time"]]]
    clear += [pd.DataFrame({"span": pd.to_timedelta([1, 2]), "flag": [True, False]})]
    for number, column in enumerate(each for frame in clear for _, each in frame.items()):
        canonical = number % 2 == 0
        values, _, name, note = label_values.encode(column, canonical=canonical)
        rows = label_bytes.to_strings(values).tolist()
        yield SEPARATOR.join([name.encode(), note, *rows]), partial(plaintext, canonical)


CASES = list(cases())
