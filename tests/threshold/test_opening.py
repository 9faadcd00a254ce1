"""Opening answers under a shared key, against plain pandas and NumPy."""

import math
import pickle
from decimal import Decimal
from fractions import Fraction

import numpy as np
import pandas as pd
import pytest

import hecache as he
from hecache.threshold import combine
from tests.support.shared_keys import (
    NAMES,
    SMALL,
    flipped,
    opened,
    parts_of,
    read_part,
    two_of_three,
)
from tests.support.specification import sealed


@pytest.fixture(scope="module")
def plain():
    random = np.random.default_rng(22)
    rows = 9000
    return pd.DataFrame(
        {
            "ward": random.integers(0, 40, rows),
            "sex": random.choice(["f", "m"], rows),
            "days": random.integers(-1000, 1000, rows),
            "wide": random.integers(-(2**45), 2**45, rows),
            "cost": random.integers(0, 10**6, rows) / 4,
        }
    )


@pytest.fixture(scope="module")
def table(plain, public):
    """As three owners would encrypt it."""
    options = {"columns": ["days", "wide", "cost"], "decimals": {"cost": 2}, "variance": ["days"]}
    pieces = (plain[start : start + 3000] for start in range(0, 9000, 3000))
    return pd.concat([each.he.encrypt(public, **options) for each in pieces])


def assert_same(found, expected):
    if isinstance(expected, pd.DataFrame):
        pd.testing.assert_frame_equal(found, expected, check_dtype=False, rtol=1e-12)
    elif isinstance(expected, pd.Series):
        pd.testing.assert_series_equal(found, expected, check_dtype=False, rtol=1e-12)
    else:
        assert found == pytest.approx(expected, rel=1e-12, nan_ok=True)


QUERIES = {
    "total": lambda t: t.wide.sum(),
    "filtered mean": lambda t: t.cost[t.ward > 30].mean(),
    "difference": lambda t: t.days.sum() - 3 * t.wide.sum() + 1,
    "totals": lambda t: t[["days", "cost"]].sum(),
    "few groups": lambda t: t.groupby("sex")[["days", "wide"]].sum(),
    "many groups": lambda t: t.groupby(["ward", "sex"]).agg({"cost": "mean", "wide": "sum"}),
    "some groups": lambda t: t.groupby("ward").wide.sum().iloc[[7, 3]],
    "one group": lambda t: t.groupby("ward").wide.sum().iloc[5],
    "sums of sums": lambda t: t.groupby(["ward", "sex"]).days.sum().groupby("sex").sum(),
    "deviations": lambda t: t.groupby("ward").days.std(),
    "weights": lambda t: (t.days * t.ward).groupby(t.ward // 2).sum(),
    "added rows": lambda t: (t.days + t.cost)[:50],
    "empty groups": lambda t: t.groupby("ward").days.sum().reindex([1, 99]),
    "no groups": lambda t: t[t.ward < 0].groupby("ward").days.sum(),
    "no rows": lambda t: t.days[t.ward < 0].mean(),
}


@pytest.mark.parametrize("query", QUERIES.values(), ids=QUERIES)
def test_pandas(shares, table, plain, query):
    """One party has the answer in memory, and the other has a stored copy."""
    answer = query(table)
    copy = pickle.loads(pickle.dumps(answer))
    among = ["south", "west"]
    parts = [shares["west"].decrypt_part(copy, among), shares["south"].decrypt_part(answer, among)]
    assert_same(combine(answer, parts), query(plain))
    assert_same(combine(copy, parts), query(plain))


def test_exact_values(shares, table, plain):
    assert opened(shares, table.cost.sum(), exact=True) == Decimal(plain.cost.sum())
    assert opened(shares, table.wide.mean(), exact=True) == Fraction(int(plain.wide.sum()), 9000)


def test_parquet_and_sql(shares, table, plain, tmp_path):
    table.he.to_parquet(tmp_path / "stays.parquet")
    text = "SELECT ward, SUM(wide) AS wide, AVG(cost) AS cost FROM t GROUP BY ward ORDER BY ward"
    answer = he.sql.query(text, {"t": tmp_path / "stays.parquet"})
    answer.he.to_parquet(tmp_path / "answer.parquet")
    parts = parts_of(shares, he.read_parquet(tmp_path / "answer.parquet"))
    expected = plain.groupby("ward", as_index=False).agg({"wide": "sum", "cost": "mean"})
    assert_same(combine(answer, parts), expected)


def test_a_database(shares, public, plain, tmp_path):
    rows = plain[["sex", "days"]][:200]
    with he.sql.connect(f"sqlite:///{tmp_path}/stays.db", key=public) as db:
        db.write("stays", rows, encrypt="days")
        with pytest.raises(ValueError, match="a shared key cannot hide"):
            db.write("names", rows, encrypt="days", hide=["sex"])
        answer = db.query("SELECT sex, SUM(days) AS days FROM stays GROUP BY sex ORDER BY sex")
    assert opened(shares, answer).days.tolist() == rows.groupby("sex").days.sum().tolist()


@pytest.mark.once
def test_dask(shares, public, plain):
    import dask.dataframe as dd

    import hecache.dask  # noqa: F401

    lazy = dd.from_pandas(plain[["ward", "days"]], npartitions=3)
    answer = lazy.he.encrypt(public, columns=["days"]).groupby("ward").days.sum()
    with pytest.raises(TypeError, match="compute"):
        opened(shares, answer)
    found = opened(shares, answer.compute(scheduler="sync"))
    assert_same(found.sort_index(), plain.groupby("ward").days.sum())


def test_tensors_in_a_dict(shares, public):
    models = np.random.default_rng(3).integers(-999, 999, (3, 90, 100))
    first, second, third = (public.encrypt(each) for each in models)
    answer = {"weights": first + second + third, "more": [first.sum(axis=0), math.nan]}
    found = combine(answer, parts_of(shares, he.loads(he.dumps(answer))))
    assert (found["weights"] == models.sum(axis=0)).all()
    assert (found["more"][0] == models[0].sum(axis=0)).all() and math.isnan(found["more"][1])


def test_a_part_has_a_coefficient_for_each_value_and_none_for_a_row(shares, table):
    sums = table.groupby("ward").days.sum()
    assert sums.array._column.stores()[0].has_factored
    for answer, count in [
        (sums, 40),
        (sums.iloc[:3], 3),
        (sums.iloc[4], 1),
        (sums.iloc[[2, 2, 2]], 1),
        (sums.iloc[0] + sums.iloc[1], 1),
        (table.cost.sum() + table.cost[:9].sum(), 1),
        ((table.cost + table.cost[::-1].array)[:5], 5),
    ]:
        assert len(read_part(parts_of(shares, answer)[0]).values) == count


SINGLE_ROWS = {
    "a cell": lambda t: t.days.iloc[4],
    "a column": lambda t: t.days * 2 + 1,
    "a sum of one": lambda t: t.days[t.index == 8000].sum(),
    "a mean of one": lambda t: t.cost[7:8].mean(),
    "the high digits of a row": lambda t: (t.days + t.wide)[:50],
    "a mask": lambda t: (t.days * (t.index == 77)).sum(),
    "a row added to itself": lambda t: t.days.iloc[4] + t.days.iloc[4],
    "one of few groups": lambda t: t.days.groupby(t.index == 5).sum(),
    "one of many groups": lambda t: t.days.groupby(np.where(t.index == 5, 99, t.ward)).sum(),
    "a weighted group": lambda t: (t.days * (t.ward + 2))[:101].groupby(np.arange(101) // 2).sum(),
    "a repeated row": lambda t: t.days.iloc[[*range(99), 98]].groupby(np.arange(100) // 2).sum(),
}


@pytest.mark.parametrize("query", SINGLE_ROWS.values(), ids=SINGLE_ROWS)
def test_a_single_row_is_opened_only_on_request(shares, table, plain, query):
    answer = query(table)
    assert shares["north"].inspect(answer).single_rows.item() > 0
    with pytest.raises(ValueError, match=r"single row.*'north'.*allow_single_rows=True"):
        shares["north"].decrypt_part(answer)
    assert_same(opened(shares, answer, allow_single_rows=True), query(plain))


def test_a_stored_single_row_is_refused_too(shares, table):
    answer = pickle.loads(pickle.dumps(table.days[:5].groupby([0, 0, 1, 2, 2]).sum()))
    with pytest.raises(ValueError, match="column 'days' would open a single row at position 1"):
        shares["west"].decrypt_part(answer)


def test_a_group_from_one_owners_sum_is_no_single_row(shares, table, plain):
    def pooled(t):
        sums = [pd.Series(t.days[i : i + 5].sum(), [i // 10 + i % 2]) for i in range(0, 150, 7)]
        return pd.concat(sums).groupby(level=0).sum()

    assert_same(opened(shares, pooled(table)), pooled(plain))


def test_inspect(shares, table, plain):
    answer = table[:60].groupby("ward")[["days", "cost"]].sum()
    sizes = plain[:60].ward.value_counts()
    expected = {"values": len(sizes), "single_rows": (sizes == 1).sum(), "carried_rows": 0}
    found = shares["south"].inspect(answer.reindex(range(50)))
    assert found.to_dict("index") == {"column 'days'": expected, "column 'cost'": expected}


@pytest.mark.parametrize("seed", range(4))
def test_single_rows_are_found_among_groups_of_any_size(shares, table, seed):
    random = np.random.default_rng(seed)
    ids = np.minimum(random.geometric(0.3 ** (seed + 1), 9000), 20 * 4**seed)
    ids[random.choice(9000, 3)] = [-1, -2, -2]
    answer = table.wide.groupby(ids).sum()
    expected = (pd.Series(ids).value_counts() == 1).sum()
    for each in (answer, pickle.loads(pickle.dumps(answer))):
        assert shares["west"].inspect(each).single_rows.item() == expected


def test_operands_that_cannot_be_added_are_opened_only_on_request(shares, table, plain):
    answer = table.days.sum() * 3**40 + table.cost.sum()
    assert shares["north"].inspect(answer).carried_rows.item() > 0
    with pytest.raises(ValueError, match=r"operands or partial sums.*allow_carried_rows=True"):
        shares["north"].decrypt_part(answer)
    expected = int(plain.days.sum()) * 3**40 + Fraction(plain.cost.sum())
    assert opened(shares, answer, exact=True, allow_carried_rows=True) == expected


def test_wrong_parts_name_their_party(shares, table, plain):
    answer = table.days.sum()
    north, west = parts_of(shares, answer)
    strangers = two_of_three(SMALL)
    foreign = pd.Series([1, 2]).he.encrypt(strangers["west"].public).sum()
    others = [table.cost.sum(), table.days[1:].sum(), answer * 2, answer + 1, table.days.mean()]
    for parts, error, message in [
        ([], ValueError, "there is no part"),
        ([north], ValueError, "no part from 'west'"),
        ([north, north], ValueError, "part of 'north' is repeated"),
        ([north, west, west], ValueError, "part of 'west' is repeated"),
        ([north, parts_of(shares, answer, NAMES)[2]], ValueError, "'west' is for a decryption by"),
        ([north, parts_of(strangers, foreign)[1]], he.WrongKeyError, "part of 'west' is for key"),
        ([north, west[:-3]], he.CorruptDataError, "message 2.*'west'"),
        ([north, flipped(west, -3)], he.CorruptDataError, "'north' and 'west' do not open"),
        ([north, sealed(west, b"\4east" + west[41:-16])], ValueError, "'east' is not expected"),
        ([north, shares["west"].group.join("west").hello()], ValueError, "hello of 'west'"),
        *(
            ([north, parts_of(shares, other)[1]], ValueError, "'west' is for another answer")
            for other in others
        ),
    ]:
        with pytest.raises(error, match=message):
            combine(answer, parts)
    assert combine(answer, [west, bytearray(north)]) == plain.days.sum()


def test_one_party_cannot_stand_in_for_two(shares, table):
    answer = table.days.sum()
    north = parts_of(shares, answer)[0]
    with pytest.raises(he.CorruptDataError, match="do not open the answer"):
        combine(answer, [north, sealed(north, b"\4west" + north[42:-16])])


def test_bad_requests(shares, table, key):
    share, total = shares["north"], table.days.sum()
    tokens = pd.Series(["a", "b"]).he.encrypt(key, tokenize="letters")
    for answer, among, error, message in [
        (total, ["north"], ValueError, "it takes 2 parties"),
        (total, ["north", "north"], ValueError, "'north' is listed twice"),
        (total, ["south", "west"], ValueError, "'north' is not among"),
        (total, ["north", "east"], ValueError, "'east' is not in the group"),
        (total, "north", TypeError, "list of names"),
        (key.encrypt(1), None, he.WrongKeyError, f"under key {key.id:.8}"),
        (pd.DataFrame({"x": [1]}), None, TypeError, "no encrypted value"),
        (7, None, TypeError, "no encrypted value"),
        (table[:2].assign(name=tokens), None, TypeError, "hidden values or tokens"),
    ]:
        with pytest.raises(error, match=message):
            share.decrypt_part(answer, among)
