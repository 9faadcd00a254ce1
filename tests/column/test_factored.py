"""Sums of many groups: their two forms, packing them, and maps that are damaged."""

import gc
import pickle
import struct
import weakref

import numpy as np
import pandas as pd
import pytest

import hecache as he
from hecache._column import serial, sums
from hecache._parquet import plan
from tests.support.specification import checksum

ROWS = 40_000
RANDOM = np.random.default_rng(15)
CLEAR = pd.DataFrame(
    {
        "x": RANDOM.integers(-(2**31), 2**31, ROWS),
        "k": RANDOM.integers(0, 4000, ROWS),
        "w": RANDOM.integers(-9, 9, ROWS),
        "day": pd.Timestamp("2024-01-01") + pd.to_timedelta(RANDOM.integers(0, 700, ROWS), "D"),
    }
)
# Of one explicit sum on the default parameters, as stored.
SUM_BYTES = 51_247


@pytest.fixture(scope="module", params=["public", "secret"])
def table(request, key):
    encrypting = key.public if request.param == "public" else key
    return CLEAR.he.encrypt(encrypting, columns=["x"], variance=True)


@pytest.fixture(scope="module")
def evaluation(key):
    return key.evaluation_key()


def is_factored(answer):
    return any(store.has_factored for store in answer.array._column.stores())


def size(answer):
    return len(serial.to_bytes(answer.array._column))


def assert_same(found, expected):
    check = pd.testing.assert_series_equal if found.ndim == 1 else pd.testing.assert_frame_equal
    check(found, expected, check_dtype=False, rtol=1e-12)


QUERIES = {
    "sum": lambda t: t.groupby("k").x.sum(),
    "agg": lambda t: t.groupby("k").x.agg(["mean", "var", "std", "count"]),
    "weighted": lambda t: (t.x * t.w).groupby(t.k).sum(),
    "filtered and shuffled": lambda t: (
        t[t.w > 0].sample(frac=1, random_state=1).groupby("k").x.sum()
    ),
    "pivot_table": lambda t: t.pivot_table("x", "k", t.w % 3, aggfunc="sum"),
    "resample": lambda t: t.resample("W", on="day").x.sum(),
    "transform": lambda t: t.groupby("k").x.transform("mean"),
    "less the mean": lambda t: t.x - t.groupby("w").x.transform("mean"),
    "summed again": lambda t: t.groupby(["w", "k"]).x.sum().groupby("k").sum(),
    "regrouped": lambda t: t.groupby("k").x.transform("sum").groupby(t.w).sum(),
    "regrouped from few": lambda t: t.groupby("w").x.transform("sum").groupby(t.k % 10).sum(),
    "two sums added": lambda t: t.groupby("k").x.sum() * 2 - (t.x * t.w).groupby(t.k).sum(),
}


@pytest.mark.parametrize("name", QUERIES)
def test_equal_to_pandas_in_memory_and_stored(key, table, name, tmp_path):
    answer, expected = QUERIES[name](table), QUERIES[name](CLEAR)
    assert_same(key.decrypt(answer), expected)
    assert_same(key.decrypt(pickle.loads(pickle.dumps(answer))), expected)
    pd.DataFrame(answer).rename(columns=str).he.to_parquet(tmp_path / "answer.parquet")
    back = he.read_parquet(tmp_path / "answer.parquet")
    np.testing.assert_allclose(key.decrypt(back), pd.DataFrame(expected), rtol=1e-12)


def test_a_large_group_among_small_ones_can_be_summed_again_after_storing(key):
    labels = np.maximum(np.arange(200_000) - 100_000, 0)
    column = pd.Series(np.full(200_000, 2**31 - 1)).he.encrypt(key.public)
    total = (
        pickle.loads(pickle.dumps(column.groupby(labels).sum())).groupby(np.zeros(100_000)).sum()
    )
    assert total.he.info()["ciphertexts"] == 1
    assert key.decrypt(total).tolist() == [200_000 * (2**31 - 1)]


def test_a_running_total_of_stored_sums_does_not_nest(key):
    labels = np.arange(40) % 20
    total = pd.Series(np.zeros(20, int)).he.encrypt(key)
    for month in range(100):
        total = pickle.loads(
            pickle.dumps(total + pd.Series([month] * 40).he.encrypt(key).groupby(labels).sum())
        )
    assert key.decrypt(total).tolist() == [9900] * 20


def test_sums_of_sums_are_worked_out_before_they_nest_too_deep(key):
    def regrouped(column):
        for i in range(80):
            column = (
                pd.concat([column, column.iloc[[i % 9]]]).groupby([*range(10), i % 9 + 1]).sum()
            )
        return column

    plain = pd.Series(np.arange(10))
    assert key.decrypt(regrouped(plain.he.encrypt(key))).equals(regrouped(plain))


def test_long_row_sums_can_be_cut_into_row_groups(key, tmp_path, monkeypatch):
    monkeypatch.setattr(sums, "_LONGEST_ROW_SUM", 2**18)
    monkeypatch.setattr(plan, "_GROUP_BYTES", 2**19)
    monkeypatch.setattr(plan, "_MAX_PAGE_BYTES", 2**23)
    plain = pd.Series(np.arange(5 * 2**16) ** 2 % 1009, name="x")
    plain.he.encrypt(key.public).diff().he.to_parquet(tmp_path / "steps.parquet")
    assert key.decrypt(he.read_parquet(tmp_path / "steps.parquet").x).equals(plain.diff())


@pytest.mark.parametrize("groups", [1, 2, 8, 9, 20, 1000, 4000])
def test_the_smaller_form_is_stored(table, groups):
    answer = table.groupby(table.k % groups).x.sum()
    rows = table.x * 1
    rows.array._column.squares = None
    assert size(answer) <= min(len(answer) * SUM_BYTES + 300, size(rows))


def test_a_few_of_many_sums_are_stored_small(key, table):
    top = table.groupby("k").x.sum().iloc[[5, 3000]]
    assert size(top) <= 2 * SUM_BYTES + 300
    assert key.decrypt(pickle.loads(pickle.dumps(top))).equals(
        CLEAR.groupby("k").x.sum().iloc[[5, 3000]]
    )


@pytest.mark.parametrize("groups", [1, 4])
def test_a_few_sums_do_not_keep_their_table(key, groups):
    column = pd.Series(np.arange(200_000)).he.encrypt(key.public)
    store = weakref.ref(column.array._column.stores()[0])
    answer = column.groupby(np.arange(200_000) % groups).sum()
    del column
    gc.collect()
    assert store() is None
    assert not is_factored(answer)
    assert answer.nbytes < groups * 70_000


def test_a_few_scattered_groups_need_no_map(key, monkeypatch):
    rows = sums._CHANGES_FOR_A_CIPHERTEXT * 3
    clear, labels = pd.Series(np.arange(rows) - 9), np.arange(rows) % 2
    column = clear.he.encrypt(key)
    monkeypatch.delattr("hecache._core.factored_sums")
    assert_same(key.decrypt(column.groupby(labels).sum()), clear.groupby(labels).sum())


def test_many_sums_count_the_blocks_that_they_keep(key):
    column = pd.Series(np.arange(200_000)).he.encrypt(key.public)
    answer = column.groupby(np.arange(200_000) % 100).sum()
    assert column.nbytes < answer.nbytes < 1.2 * column.nbytes
    assert "which rows went into each sum" in answer.he.info()["visible"]


def test_sums_of_batches_let_go_of_the_batches(key, monkeypatch):
    labels = np.arange(200_000) % 9
    batches = [pd.Series(np.ones(200_000, int)).he.encrypt(key.public) for _ in range(2)]
    partials = pd.concat([each.groupby(labels).sum() for each in batches])
    assert is_factored(partials.groupby(level=0).sum())
    monkeypatch.setattr(sums, "_MOST_COLLECTED_BYTES", 2**20)
    total = partials.groupby(level=0).sum()
    assert not is_factored(total)
    assert key.decrypt(total).tolist() == (2 * np.bincount(labels)).tolist()


def test_four_thousand_totals_are_packed_into_an_ordinary_column(key, table, evaluation, tmp_path):
    packed = table.groupby("k").x.sum().he.compact(evaluation)
    expected = CLEAR.groupby("k").x.sum()
    info = packed.he.info()
    assert (info["ciphertexts"], info["carried_rows"]) == (1, 0)
    assert info["visible"] == "row count, null positions, dtype, scale, width"
    packed.he.to_parquet(tmp_path / "packed.parquet")
    assert (tmp_path / "packed.parquet").stat().st_size < 150_000
    back = he.read_parquet(tmp_path / "packed.parquet").x
    assert key.decrypt(back).equals(expected)
    assert key.decrypt((back * 3 + 1)[::2].sum()) == (expected * 3 + 1)[::2].sum()


def test_any_result_is_packed(key, evaluation):
    plain = CLEAR.head(300).assign(x=lambda t: (t.x * 2**20).where(t.w != 0), k=lambda t: t.k % 50)
    t = plain.he.encrypt(key.public, columns=["x"], variance=True)
    for compute in [
        lambda t: t.groupby("k").x.agg(["mean", "std", "count"]),
        lambda t: t.groupby("k").x.sum(min_count=6),
        lambda t: t.x[t.w > 5] * t.w[t.w > 5] + 1,
        lambda t: t.x - t.x.shift(1),
        lambda t: t.x,
        lambda t: t.x[:0],
        lambda t: t.x[t.w == 0],
    ]:
        assert_same(key.decrypt(compute(t).he.compact(evaluation)), compute(plain))


def test_more_sums_than_a_ciphertext_holds_are_packed(key, evaluation):
    column = pd.Series(np.arange(8400)).he.encrypt(key)
    packed = column.groupby(np.arange(8400) // 2).sum().he.compact(evaluation)
    assert packed.he.info()["ciphertexts"] == 2
    assert key.decrypt(packed).tolist() == (np.arange(4200) * 4 + 1).tolist()


def test_packing_takes_only_the_right_evaluation_key(key, table):
    answer = table.groupby("w").x.sum()
    with pytest.raises(he.WrongKeyError, match="the evaluation key is that of"):
        answer.he.compact(he.keygen().evaluation_key())
    for other in (key, key.public):
        with pytest.raises(TypeError, match=r"key\.evaluation_key\(\)"):
            answer.he.compact(other)


def changed(data, old, new):
    assert data.count(old) == 1
    data = data.replace(old, new)[:-16]
    return data + checksum(data)


def test_a_map_that_points_outside_its_blocks(key):
    column = pd.Series(range(100)).he.encrypt(key)
    data = serial.to_bytes(column.groupby(np.arange(100) // 5).sum().array._column)
    # A link: its source, its rows, and slots that count up from 0.
    link = struct.pack("<IIBBq", 0, 100, 0, 1, 0)
    targets = link + struct.pack("<BBq", 5, 0, 0)
    for old, new in [
        (link, struct.pack("<IIBBq", 1, 100, 0, 1, 0)),
        (link, struct.pack("<IIBBq", 0, 100, 0, 1, 1)),
        (link, struct.pack("<IIBBq", 0, 100, 0, 1, -1)),
        (targets, link + struct.pack("<BBq", 5, 0, 1)),
        (b'"slots":0', b'"slots":1'),
    ]:
        with pytest.raises(he.CorruptDataError, match="map points outside its blocks"):
            serial.from_bytes(changed(data, old, new))

    some = serial.to_bytes(column[10:20].array._column)
    with pytest.raises(he.CorruptDataError, match="to a slot that was dropped"):
        serial.from_bytes(changed(some, b'"slots":10', b'"slots":11'))


def test_only_the_new_forms_take_the_new_version(key):
    column = pd.Series(range(100)).he.encrypt(key)
    for answer, version in [
        (column, 1),
        (column.groupby(np.zeros(100)).sum(), 1),
        (column[:5], 2),
        (column.groupby(np.arange(100) % 20).sum(), 2),
    ]:
        data = serial.to_bytes(answer.array._column)
        assert data[8] == version
        if version == 2:
            with pytest.raises(he.CorruptDataError, match="its version lacks"):
                serial.from_bytes(changed(data, data[:9], data[:8] + b"\x01"))
