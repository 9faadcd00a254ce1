"""Columns and numbers to blobs and back, and the samples that every later release must open."""

from decimal import Decimal
from fractions import Fraction

import numpy as np
import pandas as pd
import pytest

import hecache as he
from hecache import _core
from hecache._column.number import box
from hecache.sql._storage import blobs as _blobs
from tests.support import paths

FROZEN = paths.FROZEN / "v1"


def rows_of(key, column):
    nulls = column.null_mask()
    return [
        None if nulls[i] else key.decrypt(box(column, i), exact=True) for i in range(len(column))
    ]


def block_of(key, values):
    (block,) = _blobs.split(pd.Series(values).he.encrypt(key).array._column).blobs
    return block


def numbers_in(key, block):
    slots = np.arange(_blobs.slot_count(block))
    return rows_of(key, _blobs.join([block], np.zeros_like(slots), slots))


@pytest.mark.parametrize(
    "compute",
    [
        lambda a, b: a,
        lambda a, b: a.iloc[[5, 1, 1, 0]],
        lambda a, b: a.iloc[:0],
        lambda a, b: a.iloc[[2]],
        lambda a, b: 2 * a - b / 3 + 1,
        lambda a, b: a * np.arange(6) + np.arange(6),
        lambda a, b: a.fillna(7),
        lambda a, b: pd.concat([a, b + a]),
        lambda a, b: a + b.iloc[::-1].reset_index(drop=True),
    ],
)
def test_computed_columns_come_back(exact_key, compute):
    a = pd.Series([1.25, -2, None, 4, 5, 6.5]).he.encrypt(exact_key)
    b = pd.Series([2**40, 1, 2, 3, 4, 5]).he.encrypt(exact_key)
    column = compute(a, b).array._column
    parts = _blobs.split(column)
    back = _blobs.join(parts.blobs, parts.blocks, parts.slots)
    assert rows_of(exact_key, back) == rows_of(exact_key, column)


def test_rows_share_their_blocks(key):
    values = pd.Series(np.arange(10_000)).he.encrypt(key)
    parts = _blobs.split((values + values * 2 + 1).array._column)
    assert len(parts.blobs) == 3
    assert (parts.blocks * 4096 + parts.slots).tolist() == list(range(10_000))
    with pytest.raises(ValueError, match="repack"):
        _blobs.split((values * np.arange(10_000)).array._column)


def test_a_pointer_past_its_block(key):
    with pytest.raises(he.CorruptDataError, match="slot"):
        _blobs.join([block_of(key, [1, 2]), block_of(key, [3])], np.array([0]), np.array([2]))


def test_repeated_increments_do_not_grow_a_block(exact_key, encrypting_key):
    size = min(
        3, _blobs.split(pd.Series([1] * 3).he.encrypt(exact_key).array._column).slots[-1] + 1
    )
    block = block_of(encrypting_key, [10.25] * size)
    increments = block_of(encrypting_key, [100, 0, -1][:size])
    lengths = set()
    for _ in range(30):
        block = _blobs.add(block, increments)
        lengths.add(len(block))
    assert max(lengths) < 1.01 * min(lengths)
    assert numbers_in(exact_key, block) == [3010.25, 10.25, -19.75][:size]


@pytest.mark.parametrize("value", [7, -(2**200), 1.15, Decimal("-0.010")])
def test_numbers_keep_their_kind(key, value):
    back = key.decrypt(_blobs.from_blob(_blobs.to_blob(key.encrypt(value))))
    assert (back, type(back)) == (value, type(value))


def test_a_row_leaves_its_neighbours_behind(key):
    row = pd.Series([1, 2, 3]).he.encrypt(key).iloc[1]
    assert numbers_in(key, _blobs.to_blob(row / 3 + 1)) == [Fraction(5, 3)]


def test_refusals(key):
    with pytest.raises(TypeError, match="one encrypted number"):
        _blobs.to_blob(5)
    with pytest.raises(TypeError, match="no rows is NULL"):
        _blobs.from_blob(None)
    with pytest.raises(ValueError, match="block of 2 numbers"):
        _blobs.from_blob(block_of(key, [1, 2]))
    with pytest.raises(TypeError, match="variance"):
        _blobs.to_blob(pd.Series([1, 2]).he.encrypt(key, variance=True).var())


@pytest.mark.parametrize("tag", [5, 6])
def test_keys_from_openfhe_are_refused(key, tag):
    data = bytearray(_blobs.to_blob(key.encrypt(1))[:-16])
    data[11] = tag
    with pytest.raises(ValueError, match="only in OpenFHE"):
        _blobs.from_blob(data + _core.checksum(data))


def test_frozen_samples():
    key = he.load_key(FROZEN / "secret.key")
    block, narrow, wide = (
        (FROZEN / "blobs" / name).read_bytes() for name in ("block", "weights", "wide-weights")
    )
    assert numbers_in(key, block) == [Decimal("-2.45"), Decimal("60.97"), Decimal("0.13")]
    for weights, expected in [(narrow, Fraction("-0.4315")), (wide, Fraction("60.97") * 2**70 / 3)]:
        total = _core.SqlWeightedSum()
        total.step(block, weights)
        assert key.decrypt(_blobs.from_blob(total.finalize()), exact=True) == expected
    # The body as docs/formats/index.md gives it: 7 and -200 over 100, on slots 0 and 2.
    assert narrow[36:-16].hex(" ") == "01 00 c8 02 00 00 00 02 00 00 00 02 00 0e 00 91 01"
