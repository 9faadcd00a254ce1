"""TPC-H Q1 and Q6 as the standard writes them. `make bench ARGS=sql` checks scale 1."""

import pytest

import hecache as he
from benchmarks.suites.sql import Q1, Q6, answers, q1_rows, typed
from hecache.reproduce._harness.tpch import load_lineitem


@pytest.mark.parametrize("types", [typed, lambda frame: frame], ids=["decimals", "floats"])
def test_q1_and_q6(url, key, types):
    # Three blocks of each column.
    lineitem = load_lineitem(0.01)[:9000]
    q1, q6 = answers(lineitem)
    with he.sql.connect(url, key) as db:
        secret = ["l_extendedprice", "l_quantity"]
        db.write("lineitem", types(lineitem), encrypt=secret, order_index="l_quantity")
        assert len(q1) == 4
        assert q1_rows(db.query(Q1, exact=True)) == q1
        assert db.query(Q6, exact=True).revenue[0] == q6 > 0
