"""Tables between pandas and Arrow, with the encrypted columns set aside.

pyarrow converts the clear columns, the labels and the index. It sees a column of nulls in the
place of each encrypted one. `description` records what that conversion would lose.
"""

from __future__ import annotations

import json
from collections import Counter
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from hecache._column import hidden, numeric, tokens
from hecache._column.hidden import HiddenColumn
from hecache._column.numeric import NumericColumn
from hecache._pandas import arrow_labels, labels, operands
from hecache._pandas.array import EncryptedArray, EncryptedDtype
from hecache._pandas.arrow import EncryptedType
from hecache._pandas.arrow_labels import LabelColumn
from hecache._pandas.label_array import LabelDtype
from hecache._parquet import description, dtypes
from hecache._parquet.description import Description
from hecache.errors import WrongKeyError

Encrypted = NumericColumn | LabelColumn

_ATTRS = b"PANDAS_ATTRS"
_KEPT_LABELS = ("string", "integer", "floating", "datetime64", "decimal")


def _with_dtypes(schema: Any, names: Mapping[str, str]) -> dict[bytes, bytes]:
    """The metadata of a schema, with other pandas dtypes for some fields."""
    metadata = dict(schema.metadata or {})
    if described := schema.pandas_metadata:
        for entry in described["columns"]:
            if dtype := names.get(entry.get("field_name")):
                entry.update(pandas_type="object", numpy_type=dtype)
        metadata[b"pandas"] = json.dumps(described).encode()
    return metadata


def encrypted_column(values: Any) -> NumericColumn | None:
    if isinstance(values.dtype, EncryptedDtype):
        return operands.to_column(values)
    if not operands.holds_encrypted_numbers(values):
        return None
    try:
        return operands.from_scalars(values)
    except WrongKeyError as error:
        raise WrongKeyError(f"column {values.name!r}: {error}") from None
    except TypeError:
        raise TypeError(
            f"column {values.name!r} mixes encrypted and clear values, which a Parquet column "
            "cannot; give each its own column, as series.to_frame().T does, or use to_pickle"
        ) from None


def _any_column(values: Any) -> Encrypted | None:
    column = labels.column_of(values)
    return encrypted_column(values) if column is None else column


def _as_array(column: Encrypted) -> Any:
    return EncryptedArray(column) if isinstance(column, NumericColumn) else labels.as_array(column)


def without_rows(column: Encrypted) -> Encrypted:
    """What the schema needs of it. This keeps no ciphertext of a row in memory."""
    if isinstance(column, NumericColumn):
        return numeric.nulls(0, column.type)
    if isinstance(column, HiddenColumn):
        return hidden.nulls(0, column.type)
    return tokens.trimmed(column.select(slice(0, 0)))


def require_distinct(names: list[str]) -> None:
    """Columns are found by name, and labels such as 1 and "1" are one name in Parquet."""
    if repeated := [name for name, count in Counter(names).items() if count > 1]:
        raise ValueError(f"two columns have the name {repeated[0]!r} as text; rename one of them")


def text(label: Any) -> str:
    """The name of a column in the file."""
    return str(tuple(map(str, label)) if isinstance(label, tuple) else label)


def _text_names(index: pd.Index) -> pd.Index:
    return index.set_names([name if name is None else text(name) for name in index.names])


def _storable_labels(labels: pd.Index) -> pd.Index:
    """As text, unless other readers will get them right from pandas' metadata."""

    def is_kept(level: pd.Index) -> bool:
        if isinstance(level.dtype, pd.DatetimeTZDtype):
            return labels.nlevels == 1 and not level.hasnans
        is_plain = isinstance(level.dtype, np.dtype | pd.StringDtype) and not level.hasnans
        return is_plain and level.inferred_type in _KEPT_LABELS

    is_flat = not isinstance(labels, pd.MultiIndex)
    if not len(labels) or (
        (is_flat or labels.nlevels > 1) and all(map(is_kept, description.levels_of(labels)))
    ):
        return _text_names(labels) if len(labels) else pd.Index([], dtype=object)
    if labels.nlevels == 1:
        return _text_names(pd.Index(list(map(text, labels)), name=labels.names[0]))
    texts = [tuple(map(str, label)) for label in labels]
    return _text_names(pd.MultiIndex.from_tuples(texts, names=labels.names))


def _with_levels(index: pd.Index, levels: list[pd.Index]) -> pd.Index:
    if isinstance(index, pd.MultiIndex):
        return index.set_levels(levels, verify_integrity=False)
    return levels[0]


def _nullable(index: pd.Index) -> pd.Index:
    """A level of integers with a missing label would give its values as floats."""
    if not isinstance(index, pd.MultiIndex):
        return index
    levels = [
        pd.Index(pd.array(level.to_numpy()), name=level.name)
        if isinstance(level.dtype, np.dtype) and level.dtype.kind in "iub" and (codes < 0).any()
        else level
        for level, codes in zip(index.levels, index.codes, strict=True)
    ]
    return _with_levels(index, levels)


def _converted(clear: pd.DataFrame, index: bool | None) -> Any:
    try:
        return pa.Table.from_pandas(clear, preserve_index=index)
    except description.PROBLEMS:
        # pyarrow does not always say where.
        places = [(f"column {label!r}", series) for label, series in clear.items()]
        if index is not False:
            places += [("the index", level) for level in description.levels_of(clear.index)]
        for place, values in places:
            with description.refusing(place):
                pa.array(values, from_pandas=True)
        raise


def _storable_level(level: pd.Index) -> pd.Index:
    """Numbers stand in for tokens."""
    if isinstance(level.dtype, LabelDtype):
        return pd.Index(np.arange(len(level)), name=level.name)
    return dtypes.storable(level)


def split(frame: pd.DataFrame, index: bool | None) -> tuple[Any, dict[int, Encrypted]]:
    """An Arrow table with placeholders, and the encrypted columns by their positions in it.

    Raises TypeError for clear data that would not come back as it is.
    """
    rows = None if index is False else _nullable(frame.index)
    levels = [] if rows is None else description.distinct_levels(rows)
    if any(encrypted_column(each) is not None for each in levels):
        raise TypeError("an encrypted index cannot be saved; make it a column with reset_index()")
    if any(
        isinstance(each.dtype, LabelDtype) for each in description.distinct_levels(frame.columns)
    ):
        raise TypeError("tokens cannot name the columns of a file; make them rows, as with stack()")
    require_distinct(list(map(text, frame.columns)))
    clear, encrypted = frame.copy(deep=False), {}
    clear.index = pd.RangeIndex(len(frame))
    clear.columns = _storable_labels(frame.columns)
    for position, (label, series) in enumerate(frame.items()):
        if (column := _any_column(series)) is not None:
            encrypted[position] = column
            clear.isetitem(position, pd.arrays.ArrowExtensionArray(pa.nulls(len(frame))))
            continue
        with description.refusing(f"column {label!r}"):
            if (stored := dtypes.storable(series)) is not series:
                clear.isetitem(position, stored.array)
    if rows is not None:
        with description.refusing("the index"):
            clear.index = _text_names(_with_levels(rows, list(map(_storable_level, levels))))
    # pyarrow would leave out a level that happens to be a range.
    table = _converted(clear, isinstance(rows, pd.MultiIndex) or index)
    require_distinct(table.schema.names)
    if any(isinstance(each.dtype, LabelDtype) for each in levels):
        for position, level in enumerate(description.levels_of(rows), frame.shape[1]):
            if (column := labels.column_of(level)) is not None:
                encrypted[position] = column
                table = table.set_column(
                    position, table.schema.names[position], pa.nulls(len(table))
                )
    metadata = {description.KEY: description.describe(frame, rows, table, encrypted)}
    if frame.attrs:
        metadata[_ATTRS] = json.dumps(frame.attrs).encode()
    return table.replace_schema_metadata(table.schema.metadata | metadata), encrypted


def stored_schema(schema: Any, encrypted: Mapping[int, Encrypted]) -> Any:
    """The schema of the file for what `split` gave."""
    fields, names = list(schema), {}
    for position, column in encrypted.items():
        name = fields[position].name
        names[name] = _as_array(column).dtype.name
        if isinstance(column, NumericColumn):
            kind = EncryptedType(column.type.name)
        else:
            kind = arrow_labels.type_of(column)
        fields[position] = pa.field(name, kind, nullable=isinstance(kind, arrow_labels.TokenType))
    return pa.schema(fields, _with_dtypes(schema, names))


def _unparsed(schema: Any) -> list[str]:
    """Fields of an ArrowDtype, such as a list, whose name pandas writes and then cannot parse."""
    fields = []
    for entry in (schema.pandas_metadata or {}).get("columns", []):
        if str(entry.get("numpy_type")).endswith("[pyarrow]"):
            try:
                pd.api.types.pandas_dtype(entry["numpy_type"])
            except (TypeError, ValueError, NotImplementedError):
                fields.append(entry.get("field_name"))
    return fields


def _is_past_floats(array: Any) -> bool:
    """Whether these are integers that pyarrow would round, since it gives floats if one is null."""
    if not pa.types.is_integer(array.type) or array.null_count in (0, len(array)):
        return False
    return any(abs(end) > 2**53 for end in pc.min_max(array).as_py().values())


def _masked(array: Any) -> Any:
    return (pd.Int64Dtype() if array.type == pa.int64() else pd.UInt64Dtype()).__from_arrow__(array)


def _to_pandas(table: Any, metadata: dict[bytes, bytes]) -> pd.DataFrame:
    """pyarrow takes the label "False" as true, and fails on some kinds, which then stay text."""
    described = json.loads(metadata.get(b"pandas", b"{}"))
    levels = described.get("column_indexes", [])
    booleans = [at for at, each in enumerate(levels) if each["pandas_type"] in ("bool", "boolean")]

    def convert(as_text: Iterable[int]) -> pd.DataFrame:
        for at in as_text:
            levels[at].update(pandas_type="unicode", numpy_type="object")
        changed = metadata | {b"pandas": json.dumps(described).encode()} if levels else metadata
        # New metadata would take the length from a table with no columns.
        padded = table.append_column("", pa.nulls(len(table))).replace_schema_metadata(changed)
        return padded.select(range(table.num_columns)).to_pandas()

    try:
        frame = convert(booleans)
    except (TypeError, ValueError):
        frame = convert(range(len(levels)))
    for at in booleans:
        frame = frame.rename(columns={"False": False, "True": True}, level=at)
    return frame


def _from_pandas_metadata(table: Any, encrypted: Mapping[str, Any]) -> pd.DataFrame:
    """For a file with no description: one from pandas, or from the first release."""
    index, unparsed = index_fields(table.schema), _unparsed(table.schema)
    names = [name for name in table.schema.names if name not in index]
    entries = (table.schema.pandas_metadata or {}).get("columns", [])
    said = {entry.get("field_name"): str(entry.get("numpy_type")) for entry in entries}
    aside = dict(encrypted)
    for name in set(names).difference(encrypted):
        if name in unparsed or "_view" in said.get(name, ""):
            aside[name] = pd.arrays.ArrowExtensionArray(table[name])
        elif _is_past_floats(table[name]) and not said.get(name, "").endswith("[pyarrow]"):
            aside[name] = _masked(table[name])
        else:
            continue
        table = table.set_column(table.schema.get_field_index(name), name, pa.nulls(len(table)))
    changed = dict.fromkeys(unparsed, "object") | dict.fromkeys(aside, "null[pyarrow]")
    frame = _to_pandas(table, _with_dtypes(table.schema, changed))
    for position, name in enumerate(names):
        if name in aside:
            frame.isetitem(position, aside[name])
    aside |= {name: _masked(table[name]) for name in index if _is_past_floats(table[name])}
    if aside.keys() & index:
        levels = [
            pd.Index(aside[name]) if name in aside else level
            for name, level in zip(index, description.levels_of(frame.index), strict=True)
        ]
        exact = pd.MultiIndex.from_arrays(levels) if len(levels) > 1 else levels[0]
        frame.index = exact.set_names(frame.index.names)
    return frame


def join(
    table: Any, encrypted: Mapping[str, Encrypted], described: Description | None
) -> pd.DataFrame:
    """The reverse of `split`, with the encrypted columns by name."""
    arrays = {name: _as_array(column) for name, column in encrypted.items()}
    frame = described.frame(table, arrays) if described else _from_pandas_metadata(table, arrays)
    if attrs := (table.schema.metadata or {}).get(_ATTRS):
        frame.attrs = json.loads(attrs)
    return frame


def index_fields(schema: Any) -> list[str]:
    """A RangeIndex has none: it is only described."""
    described = (schema.pandas_metadata or {}).get("index_columns", [])
    return [each for each in described if isinstance(each, str) and each in schema.names]
