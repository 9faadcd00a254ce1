"""The frozen pickles of `he.paillier`, read as docs/formats/index.md specifies them."""

import io
import pickle
import pickletools
from fractions import Fraction

import numpy as np
import pandas as pd
import pytest

import hecache as he
from hecache import _core, _unpickle
from tests.support import paths

pytestmark = pytest.mark.once

FOLDER = paths.FROZEN / "v1" / "paillier"


class Foreign(pickle.Unpickler):
    def find_class(self, module, name):
        assert module.split(".")[0] in ("pandas", "numpy", "builtins")
        return super().find_class(module, name)


def members(name):
    operations = pickletools.genops((FOLDER / f"{name}.pickle").read_bytes())
    [envelope] = [value for _, value, _ in operations if isinstance(value, bytes)]
    return Foreign(io.BytesIO(envelope[44:])).load()


def listed(data):
    return np.frombuffer(data, "<i8").tolist()


@pytest.fixture(scope="module")
def key():
    return he.load_key(FOLDER / "secret.key")


def column(envelope, key):
    return pd.Series(_unpickle.array(envelope)).he.decrypt(key).tolist()


def slices(stored, key):
    """Paillier's decryption is the library's; the slots are cut here."""
    assert stored["key"] == (FOLDER / "public.key").read_bytes()
    blocks = np.frombuffer(stored["blocks"], np.uint8).reshape(-1, stored["width"])
    with he._base.job.Job("Decrypting") as job:
        plain = _core.decrypt_whole(key._key, blocks, 508, job)
    return plain.view(f"<u{stored['slot_bits'] // 8}").astype(object)


def test_deltas(key):
    stored = members("deltas")
    assert (stored["kind"], list(stored["index"])) == ("Deltas", [0, 1, 2])
    assert column(stored["steps"], key) == [1.5, 0.75, 997.75]


def test_exponent_groups(key):
    stored = members("exponents")
    assert (stored["present"], stored["fraction_bits"]) == (b"\7", 52)
    assert listed(stored["exponents"]) == [-7, 1, 9]
    groups = [(e, listed(rows)) for e, rows in stored["groups"]]
    assert groups == [(9, [0, 1, 2]), (1, [0, 1]), (-7, [0])]
    expected = [[1.5, 2.25, 1000][row] * 2 ** (52 - e) for e, rows in groups for row in rows]
    assert column(stored["significands"], key) == expected


def test_overflow_groups_and_their_sum(key):
    stored = members("overflow")
    unit = Fraction(stored["multiplier"], stored["denominator"])
    cells = slices(stored, key).ravel()[listed(stored["places"])]
    assert list((cells - stored["bias"]) * unit) == [1.5, 2.25, 1000]
    assert listed(stored["starts"]) == [0, len(stored["blocks"]) // stored["width"]]

    stored = members("overflow-sum")
    unit = Fraction(stored["multiplier"], stored["denominator"])
    cells = [row[at] for row, at in zip(slices(stored, key), listed(stored["slices"]), strict=True)]
    assert (sum(cells) + stored["offset"]) * unit == 1001.5


@pytest.mark.parametrize("change", [{"kind": "Later"}, {"later": 1}])
def test_what_a_later_release_adds_is_refused(change):
    with pytest.raises(he.Error, match="upgrade hecache"):
        _unpickle.layout(_core.write_column(pickle.dumps(members("deltas") | change), []))


@pytest.mark.filterwarnings("ignore::hecache.InsecureSchemeWarning")
@pytest.mark.parametrize("values", [[], [None, None], [None, -1.5, 0, 7.25] * 3])
def test_labels_nulls_and_empty_columns_survive(key, values):
    index = pd.MultiIndex.from_product([["a"], range(len(values))])
    clear = pd.Series(values, index, "Float64", ("pay", 1))
    deltas, overflow, exponents = pickle.loads(
        pickle.dumps(
            [
                he.paillier.Deltas(clear, key),
                he.paillier.OverflowGroups(clear, key, bias=2, unsafe_as_published=True),
                he.paillier.ExponentGroups(clear, key, unsafe_as_published=True),
            ]
        )
    )
    for each in (deltas, overflow):
        pd.testing.assert_series_equal(each.decrypt(key), clear)
    assert key.decrypt(exponents.sum()) == clear.sum()
    assert pickle.loads(pickle.dumps(overflow.sum())).decrypt(key) == clear.sum()
