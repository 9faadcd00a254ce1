"""Bytes, tensors and hidden queries, given stored products and finished results."""

import numpy as np
import pandas as pd
import pytest

import hecache as he

PLAIN = pd.DataFrame(
    {
        "x": [3, 1, 4, 1, 5, 9],
        "y": [2, 7, 1, 8, 2, 8],
        "name": list("abcdef"),
        "team": list("pq") * 3,
    }
)


@pytest.fixture(scope="module")
def owner():
    return he.BGV.roomy().keygen()


@pytest.fixture(scope="module")
def table(owner):
    options = {"columns": ["x", "y"], "products": True, "hide": ["name"], "tokenize": ["team"]}
    return PLAIN.he.encrypt(owner, **options)


def sent(value):
    return he.loads(he.dumps(value))


def test_bytes_keep_products_hidden_columns_and_tokens(owner, table):
    copy = sent(table)
    pd.testing.assert_frame_equal(copy.he.decrypt(owner), PLAIN)
    own = copy[copy.team == owner.token("p", "team")]
    assert owner.decrypt((own.x * own.y).sum()) == 3 * 2 + 4 * 1 + 5 * 2


def test_a_column_in_bytes_leaves_its_products_with_others_behind(owner, table):
    x, y = sent(table.x), sent(table.y)
    assert owner.decrypt(x.var()) == pytest.approx(PLAIN.x.var())
    with pytest.raises(TypeError, match="their product was not stored"):
        x * y


def test_a_cell_in_bytes_leaves_its_products_behind(owner, table):
    tensor = owner.encrypt(np.array([0]))
    for leave in (sent, lambda cell: sent(np.where([True], cell, tensor))[0]):
        x, y = leave(table.x[2]), leave(table.y[2])
        assert [owner.decrypt(x), owner.decrypt(y)] == [4, 1]
        assert not pd.DataFrame({"x": [x], "y": [y]}, dtype=table.x.dtype).he.info().products.any()


def test_bytes_keep_finished_results(owner, table):
    def results(t):
        rows = t.assign(x=t.x.cumsum(), y=t.y / t.y.sum())
        return [t.x.corr(t.y), t.x.std(), rows, t.groupby("team").x.var()]

    correlation, deviation, rows, variances = sent(results(table))
    expected = results(PLAIN)
    assert [owner.decrypt(correlation), owner.decrypt(deviation)] == pytest.approx(expected[:2])
    pd.testing.assert_frame_equal(rows.he.decrypt(owner), expected[2])
    pd.testing.assert_series_equal(variances.he.decrypt(owner).sort_index(), expected[3])


def test_tensors_refuse_encrypted_factors_and_divisors(owner, table):
    a = owner.encrypt(np.array([[1, 2], [3, 4]]))
    for product in (lambda: a * a, lambda: a @ a, lambda: a**2, lambda: table.x.sum() * a):
        with pytest.raises(TypeError, match="multiply the arrays first"):
            product()
    for ratio in (lambda: a / a, lambda: 1 / a, lambda: a / a.sum(), lambda: a.sum() / a):
        with pytest.raises(TypeError, match="cannot be a divisor"):
            ratio()
    finished = a[0, 0] / a.sum()
    assert owner.decrypt(finished) == 0.1
    for mixed in (lambda: a + finished, lambda: finished * a, lambda: np.where(True, a, finished)):
        with pytest.raises(TypeError, match="decrypt"):
            mixed()


def test_a_hidden_query_holds_no_products(owner, table):
    hidden = sent(table[["x", "y"]].he.compact(owner.public, hide_query=True))
    assert hidden.he.decrypt(owner).equals(PLAIN[["x", "y"]])
    assert table.he.info().products.any() and not hidden.he.info().products.any()
    with pytest.raises(he.CapacityError, match="fit one slot"):
        (table.x * table.y).sum().compact(owner.public, hide_query=True)


def test_bounds_let_a_sum_of_products_be_hidden(owner):
    plain = pd.DataFrame({"x": [2**20, -(2**20), 77], "y": [2**20, 5, -(2**19)]})
    table = plain.he.encrypt(owner, products=[("x", "y")], variance=True, bound=2**20)
    evaluation = owner.evaluation_key()
    for other in "xy":
        hidden = (table.x * table[other]).sum().compact(evaluation, hide_query=True)
        assert owner.decrypt(sent(hidden)) == (plain.x * plain[other]).sum()


def test_a_finished_result_cannot_be_hidden(owner, table):
    for result in (table.x.var(), table.x.sum() / table.y.sum(), table.x.cumsum().he):
        with pytest.raises(ValueError, match="hide the sums"):
            result.compact(owner.public, hide_query=True)
