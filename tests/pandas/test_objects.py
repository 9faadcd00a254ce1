"""Encrypted numbers that pandas or NumPy would hold as objects, and rows that are assigned."""

import pickle
import random
import warnings
from decimal import Decimal
from fractions import Fraction

import numpy as np
import pandas as pd
import pytest

import hecache as he
from hecache._column import chains, reductions
from tests.support.twins import assert_same, clear_table, each_line, encrypted_table, run


@pytest.fixture
def table(key):
    return encrypted_table(key)


@pytest.mark.parametrize(
    "objects",
    [
        "t.apply(lambda r: r.n * r.h, axis=1)",
        "pd.Series(np.where(t.h > 1, t.n, 0))",
        "t[['n', 'w']].T.loc['n']",
    ],
)
@each_line("""
    o == 0
    o != 2.5
    o == Decimal(3)
    o.eq(np.arange(8))
    o == o + 1
    o.to_frame() == 0
    o.to_frame('x').query('x == 3')
    o.equals(pd.Series(0, o.index, object))
    o.is_monotonic_increasing
    o.is_monotonic_decreasing
    t.h.astype(object) == o.iloc[1]
""")
def test_objects_are_not_compared(table, objects, line):
    with pytest.raises((he.Error, TypeError), match="decrypt first"):
        run(f"o = {objects}; {line}", table)


def test_objects_have_no_mode(table):
    with pytest.warns(RuntimeWarning), pytest.raises(he.Error, match="decrypt first"):
        table.n.astype(object).mode()


def test_no_object_equals_text(table):
    assert (table.iloc[0] == "a").tolist() == (clear_table().iloc[0] == "a").tolist()


def test_a_warning_that_is_made_an_error_is_not_lost(table):
    with warnings.catch_warnings(record=True) as shown:
        warnings.simplefilter("error")
        table.n.astype(object).isin([1])
    assert [(each.category, each.filename) for each in shown] == [(RuntimeWarning, __file__)]


@each_line("""
    t.x.case_when([(t.h > 1, 0)])
    t.n.case_when([(t.h > 1, 0.5), (t.w > 2, t.x)])
    t.w.case_when([(t.h > 1, t.x)])
    t.x.case_when([(t.h > 1, t.w), (t.w > 2, np.nan)])
    t.x.case_when([(t.h > 1, t.x.sum())])
    t.assign(y=t.x.case_when([(t.h > 1, 0)]))[['g', 'x', 'y']].sum(numeric_only=True)
    pd.Series(np.where(t.h > 1, t.x.array, 0))
    pd.Series(np.where(t.h > 1, t.w, t.n.values))
    pd.Series(np.where(t.h > 1, t.x.values, t.n.values))
    np.nan_to_num(t.x.values).sum()
    pd.Series(np.nan_to_num(t.x.values, nan=2.5))
    np.nan_to_num(t.n).sum()
    np.average(t.n.values)
    np.average(t.n.values, weights=t.w)
    np.average(t.x.values, weights=t.w)
    np.average(t.n, weights=t.w)
    np.average(t.x, weights=t.w)
""")
def test_results_stay_encrypted(key, line):
    assert_same(line, key)


@pytest.mark.filterwarnings("ignore::FutureWarning")
def test_case_when_still_sets_text_beside_numbers(key, table):
    result = table.n.case_when([(table.h > 1, "none")])
    assert key.decrypt(result).tolist() == [1, "none", 3, "none", 5, "none", 7, 80]


@pytest.mark.parametrize("line", ["t.x", "t[['x', 'n']]"])
def test_nan_to_num_leaves_no_null_in_silence(table, line):
    with pytest.raises(TypeError, match=r"fillna\(0\)"):
        np.nan_to_num(run(line, table))


def test_weights_that_add_up_to_zero(table):
    with pytest.raises(ZeroDivisionError):
        np.average(table.n.array, weights=[1, -1] * 4)


@each_line("""
    t.n @ np.arange(24).reshape(8, 3)
    np.arange(24).reshape(3, 8) @ t.n
    t.x.values
    np.where(t.h > 1, t.x, 0)
    t[['x', 'n']].to_numpy()
""")
def test_arrays_decrypt(key, table, line):
    result, expected = key.decrypt(run(line, table)), run(line, clear_table())
    assert isinstance(result, np.ndarray)
    np.testing.assert_array_equal(result, expected, strict=True)


@pytest.mark.parametrize("clear", [np.arange(3), np.array([1, 2], dtype=object)])
def test_a_clear_array_does_not_decrypt(key, clear):
    with pytest.raises(TypeError, match="not encrypted"):
        key.decrypt(clear)


@pytest.mark.parametrize("size", [1, 2, 8, 9, 70])
def test_rows_added_one_at_a_time_are_exact(exact_key, encrypting_key, size, monkeypatch):
    monkeypatch.setattr(chains, "MAX_LENGTH", 32)
    rng = random.Random(size)
    values = [rng.randrange(-(10**12), 10**12) for _ in range(12)]
    numbers = pd.Series(values).he.encrypt(encrypting_key).tolist()
    weights = {3: 3, True: 1, -(2**61): -(2**61), 0.1: Fraction(1, 10), 1 / 3: Fraction(1 / 3)}
    weights |= {1e-10: Fraction(1, 10**10), Decimal("2.50"): Fraction(5, 2), None: 1, 0.0: 0}
    steps = [(rng.randrange(12), rng.choice(list(weights))) for _ in range(size)]
    totals, expected = [0], [0]
    for row, weight in steps:
        totals.append(totals[-1] + (numbers[row] if weight is None else weight * numbers[row]))
        expected.append(expected[-1] + values[row] * weights[weight])
    # A later step leaves the earlier totals as they were.
    for step in (size, size // 2 + 1):
        stored = pickle.loads(pickle.dumps(totals[step]))
        assert Fraction(exact_key.decrypt(stored, exact=True)) == expected[step]


@pytest.mark.parametrize("weight", [2, True, 0.5, Decimal("0.5")])
def test_a_long_sum_has_the_type_of_a_short_one(key, weight):
    total = key.decrypt(sum(x * weight for x in pd.Series(range(30)).he.encrypt(key)))
    assert (total, type(total)) == (435 * weight, type(435 * weight))


def test_a_long_approximate_sum_keeps_its_bound():
    key, values = he.CKKS().keygen(), pd.Series(np.sqrt(np.arange(40.0)))
    weights = np.cbrt(np.arange(40.0)).tolist()
    total = sum(x * w for x, w in zip(values.he.encrypt(key), weights, strict=True))
    expected = sum(Fraction(x) * Fraction(w) for x, w in zip(values, weights, strict=True))
    bound = pd.Series([total]).he.info()["error_bound"]
    assert abs(Fraction(key.decrypt(total)) - expected) <= bound + 1e-13 < 1e-6


def test_a_step_is_refused_when_it_is_taken(key, table):
    total = sum(table.n * 2)
    with pytest.raises(he.WrongKeyError):
        total + pd.Series([1, 2]).he.encrypt(he.keygen())[0]
    with pytest.raises(he.WrongKeyError):
        table.x.var() + pd.Series([1, 2]).he.encrypt(he.keygen())[0]
    with pytest.raises(ValueError, match="infinite"):
        table.n.iloc[0] * float("inf")


def test_an_average_is_one_sum(key, monkeypatch):
    values, weights = pd.Series(np.arange(3000) * 0.25), pd.Series(np.arange(3000) % 7 * 0.5)
    encrypted, sums, add = values.he.encrypt(key), [], reductions.sum_rows
    monkeypatch.setattr(reductions, "sum_rows", lambda *args: sums.append(1) or add(*args))
    average = np.average(encrypted, weights=weights)
    assert key.decrypt(average) == np.average(values, weights=weights)
    assert len(sums) == 1


def test_a_row_is_corrected_with_its_square(exact_key, encrypting_key):
    values = pd.Series([1.25, 2.5, 4.0]).he.encrypt(encrypting_key, variance=True)
    values[0] = encrypting_key.encrypt(5.125, variance=True)
    with he.Encryptor(encrypting_key) as encryptor:
        values[2] = pickle.loads(pickle.dumps(encryptor.encrypt(-7, variance=True)))
    assert exact_key.decrypt(values.std()) == pytest.approx(pd.Series([5.125, 2.5, -7]).std())
    values[1] = encrypting_key.encrypt(1.0)
    with pytest.raises(TypeError, match=r"key.encrypt\(5.0, variance=True\)"):
        values.std()


@pytest.mark.parametrize(
    ("line", "count"),
    [
        ("t.loc['p', 'x'] = 5300.12; t", 1),
        ("t.fillna({'x': 7})", 2),
        ("t.assign(x=t.x.mask(t.h > 1, t.w))", 3),
        ("t.assign(x=t.n * (t.h > 1) + 9)", 5),
    ],
)
@pytest.mark.filterwarnings("error")
def test_storing_clear_rows_warns(key, table, tmp_path, line, count):
    changed, path = run(line, table), tmp_path / "t.parquet"
    for store in (changed.he.to_parquet, changed.to_parquet, changed.to_pickle):
        with pytest.warns(UserWarning, match=f"clear value in {count} of its rows"):
            store(path)
        stored = pd.read_pickle(path) if store == changed.to_pickle else pd.read_parquet(path)
        assert stored.he.info()["clear_rows"].to_dict() == {"x": count, "n": 0, "m": 0}
    repacked = pickle.loads(pickle.dumps(changed.he.repack(key)))
    assert repacked.x.he.info()["clear_rows"] == 0


@pytest.mark.filterwarnings("error")
def test_zeros_and_addends_give_no_warning(table):
    for column, count in (
        (table.x.fillna(0), 2),
        (table.x + 5, 0),
        (table.x.fillna(7) + table.n, 0),
    ):
        assert column.he.info()["clear_rows"] == count
        pickle.dumps(column)


def test_info_says_what_stays_clear(key):
    staff = pd.DataFrame({"name": ["Ada"], "born": [pd.Timestamp("1990-01-02")], "pay": [5.0]})
    info = staff.he.encrypt(key).he.info()
    assert info["clear_columns"].to_dict() == {"pay": ["name", "born"]}
