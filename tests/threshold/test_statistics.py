"""Finished results and stored products under a shared key, against plain pandas and NumPy."""

import io
import pickle
from unittest import mock

import numpy as np
import pandas as pd
import pyarrow.parquet as pq
import pytest

import hecache as he
from hecache.threshold import combine
from tests.support.shared_keys import opened, parts_of, read_part

CARRIED = {"allow_carried_rows": True}


@pytest.fixture(scope="module")
def plain():
    random = np.random.default_rng(5)
    table = pd.DataFrame(random.integers(1, 900, (60, 3)), columns=["x", "y", "z"])
    # Ward 4 has one row.
    return table.assign(ward=np.append(np.arange(59) % 4, 4))


@pytest.fixture(scope="module")
def pooled(plain, public):
    owners = (plain[:25], plain[25:])
    return pd.concat(x.he.encrypt(public, columns=["x", "y", "z"], products=True) for x in owners)


def wards(table):
    return table[table.ward < 4].groupby("ward")


def same(found, expected):
    np.testing.assert_allclose(np.asarray(found, float), np.asarray(expected, float), rtol=1e-11)


def through_parquet(answer):
    """With a row group, and so a formula of its own, for every two rows."""
    pieces = [slice(start, min(start + 2, len(answer))) for start in range(0, len(answer), 2)]
    with mock.patch("hecache._parquet.plan.row_groups", return_value=pieces):
        answer.he.to_parquet(file := io.BytesIO())
    assert pq.read_metadata(file).num_row_groups == len(pieces) > 1
    file.seek(0)
    return he.read_parquet(file)


PLAIN_ANSWERS = {
    "sum of products": lambda t: (t.x * t.y).sum(),
    "variance": lambda t: t.x.var(),
    "deviations": lambda t: wards(t).y.std(),
    "null variance": lambda t: t.groupby("ward").y.var(),
    "running total of sums": lambda t: wards(t).x.sum().cumsum(),
    "end of a running total": lambda t: t.x.cumsum().iloc[[9, 59]],
}
ANSWERS_WITH_OPERANDS = {
    "ratio": lambda t: t.x.sum() / t.y.sum(),
    "shares": lambda t: wards(t).x.sum() / t.x.sum(),
    "rounded": lambda t: (wards(t).x.sum() / wards(t).y.sum()).round(2),
    "correlation": lambda t: t.x.corr(t.y),
    "matrix": lambda t: t[["x", "y"]].cov(),
}


@pytest.mark.parametrize("query", PLAIN_ANSWERS.values(), ids=PLAIN_ANSWERS)
def test_answers_that_show_only_themselves(shares, pooled, plain, query):
    same(opened(shares, query(pooled)), query(plain))


@pytest.mark.parametrize("query", ANSWERS_WITH_OPERANDS.values(), ids=ANSWERS_WITH_OPERANDS)
def test_operands_are_opened_only_on_request(shares, pooled, plain, query):
    answer = query(pooled)
    seen = shares["north"].inspect(answer)
    assert seen.carried_rows.all() and not seen.single_rows.any()
    with pytest.raises(ValueError, match=r"finished after decryption.*: the .*allow_carried_rows"):
        parts_of(shares, answer)
    parts = parts_of(shares, answer, **CARRIED)
    same(combine(he.loads(he.dumps(answer)), parts), query(plain))


@pytest.mark.parametrize("copy", [lambda x: pickle.loads(pickle.dumps(x)), through_parquet])
def test_regression_from_a_stored_copy(shares, pooled, plain, copy):
    answer = pooled.he.regress("y", ["x", "z"])
    found = combine(copy(answer), parts_of(shares, answer, **CARRIED))
    design = np.column_stack([np.ones(60), plain.x, plain.z])
    coef, (squares,), *_ = np.linalg.lstsq(design, plain.y, rcond=None)
    same(found.coef, coef)
    same(found.std_err, np.sqrt(np.diag(np.linalg.inv(design.T @ design)) * squares / 57))


def test_rows_stored_in_pieces_are_the_same_answer(shares, pooled, plain):
    def query(t):
        sums = wards(t).sum()
        return sums.assign(x=sums.x / sums.y, y=wards(t).y.std(), z=sums.z / t.z.sum())

    parts = parts_of(shares, query(pooled), **CARRIED)
    same(combine(through_parquet(query(pooled)), parts), query(plain))


@pytest.mark.parametrize(
    ("query", "count"),
    [
        (lambda t: t.x.cumsum(), 60),
        (lambda t: t.x.cumsum().iloc[[9, 10]], 1),
        (lambda t: t.x.rolling(3).sum(), 58),
        (lambda t: t.x / t.x.sum(), 60),
        (lambda t: t.x.sum() / t.y.iloc[0], 1),
        (lambda t: t.groupby("ward").x.sum() / t.x.sum(), 1),
        (lambda t: t.groupby("ward").x.var(ddof=0), 1),
        (lambda t: t.x * t.y, 60),
        (lambda t: t.assign(rare=t.ward == 4).he.regress("y", "rare").coef, 2),
    ],
)
def test_a_single_row_in_any_operand_is_refused(shares, pooled, query, count):
    answer = query(pooled)
    assert shares["north"].inspect(answer).single_rows.tolist() == [count]
    with pytest.raises(ValueError, match=r"would open a single row.*allow_single_rows"):
        parts_of(shares, answer, **CARRIED)


def test_single_rows_on_request(shares, pooled, plain):
    same(opened(shares, pooled.x.cumsum(), allow_single_rows=True), plain.x.cumsum())


def test_a_part_opens_no_stored_product(shares, pooled):
    def coefficients(answer, **allowed):
        return len(read_part(parts_of(shares, answer, **allowed)[0]).values)

    assert coefficients(pooled.x[:5], allow_single_rows=True) == 5
    assert coefficients(he.loads(he.dumps(pooled[:5])).x, allow_single_rows=True) == 5
    assert coefficients(pooled.x.sum()) == 1
    assert coefficients(pooled.x.sum() / pooled.y.sum(), **CARRIED) == 2


def test_a_part_is_for_one_formula(shares, pooled):
    x, y, sums = pooled.x.sum(), pooled.y.sum(), wards(pooled).x.sum()
    fit = pooled.he.regress("y", "x")
    for asked, other in [
        (x / y, x * y),
        (x / y, [x, y]),
        (x / y, (x + 1) / y),
        (x / y, x / y + 1),
        (round(x / y, 1), round(x / y, 2)),
        (pooled.x.var(), pooled.x.std()),
        (pooled.x.var(), pooled.x.var(ddof=0)),
        (sums.cumsum(), sums.rolling(2, min_periods=1).sum()),
        (fit.coef.iloc[0], fit.coef.iloc[1]),
    ]:
        with pytest.raises(ValueError, match="another answer"):
            combine(other, parts_of(shares, asked, **CARRIED))


def test_sql_with_no_key(shares, pooled, plain):
    text = """SELECT ward, SUM(x * y) AS xy, VAR_SAMP(x) AS v, SUM(x) / SUM(y) AS r,
        CORR(x, y) AS c, SUM(SUM(z)) OVER (ORDER BY ward) AS running
        FROM t WHERE ward < 4 GROUP BY ward ORDER BY 1"""
    expected = he.sql.query(text, {"t": plain})
    same(opened(shares, he.sql.query(text, {"t": pooled}), **CARRIED), expected)
    with pytest.raises(ValueError, match="would open a single row"):
        parts_of(shares, he.sql.query(text.replace("< 4", "< 5"), {"t": pooled}), **CARRIED)
