"""TPC-H's 22 queries against plain DuckDB. `make bench ARGS=tpch_sql` checks scale 1."""

import re
from decimal import Decimal
from fractions import Fraction
from functools import cache

import pandas as pd
import pyarrow as pa
import pytest

import hecache as he
from benchmarks.suites import tpch_sql
from benchmarks.tpch.answers import difference
from benchmarks.tpch.queries import QUERIES, SETTINGS, encrypted_among
from benchmarks.workload import Workload
from hecache.reproduce._harness.tpch import load_lineitem
from tests.support import small_tpch
from tests.support.sql_engines import SERVERS, empty_store

# With five columns encrypted, what a refusal may name in each query that compares them.
NEEDS_THE_KEY = {
    2: "MIN|ORDER BY|ps_supplycost|s_acctbal",
    3: "ORDER BY|revenue",
    5: "ORDER BY|revenue",
    10: "GROUP BY|ORDER BY|c_acctbal|revenue",
    11: "HAVING|ORDER BY|ps_supplycost",
    15: "MAX|total_revenue",
    18: "GROUP BY|ORDER BY|o_totalprice",
    22: "WHERE|c_acctbal",
}


def place(kind, setting, *marks):
    return pytest.param((kind, setting), id=f"{kind}-{setting}", marks=marks)


FIVE = [
    place("duckdb", "five"),
    place("sqlite", "five", pytest.mark.once),
    place("mysql", "five", pytest.mark.server),
]
TEN = [
    place("duckdb", "ten"),
    place("sqlite", "ten", pytest.mark.once),
    place("mysql", "ten", pytest.mark.server),
    place("mariadb", "ten", pytest.mark.server),
]


@pytest.fixture(scope="module")
def store(request, key, tmp_path_factory, running):
    kind, setting = request.param
    with empty_store(kind, key, tmp_path_factory.mktemp("tpch"), running) as store:
        small_tpch.load(store, small_tpch.tables(), setting)
        yield store


@cache
def expected():
    queries = {number: small_tpch.query(number) for number in QUERIES}
    return small_tpch.clear_answers(queries, small_tpch.tables())


def test_no_answer_is_empty_or_null():
    assert list(expected()) == list(range(1, 23))
    for number, answer in expected().items():
        assert answer.drop_null().num_rows == answer.num_rows > 0, number


def test_the_settings_name_columns_of_the_tables():
    columns = {name for frame in small_tpch.tables().values() for name in frame}
    assert {name: len(columns.intersection(own)) for name, own in SETTINGS.items()} == {
        "five": 5,
        "ten": 10,
    }


@pytest.mark.parametrize(
    "values",
    [
        [Decimal("0.1"), Decimal("0.30000000000000000001")],
        [0.3, 0.1],
        [0.1, None],
        [0.1],
        ["0.1"] * 2,
    ],
)
def test_a_wrong_answer_would_be_noticed(values):
    clear = pa.table({"x": [Decimal("0.10"), Decimal("0.30")]})
    assert difference(pd.DataFrame({"x": [0.1, Decimal("0.3")]}), clear) is None
    assert difference(pd.DataFrame({"x": values}), clear)


@pytest.mark.parametrize("number", QUERIES, ids="Q{}".format)
@pytest.mark.parametrize("store", FIVE + TEN, indirect=True)
def test_a_query_gives_the_clear_answer(store, number):
    assert difference(store.query(small_tpch.query(number)), expected()[number]) is None


@pytest.mark.parametrize("store", FIVE, indirect=True)
def test_fourteen_queries_need_no_key(store, key):
    refusals = {}
    for number in QUERIES:
        try:
            answer = store.query_without_key(small_tpch.query(number))
        except TypeError as refusal:
            refusals[number] = str(refusal)
        else:
            assert difference(answer.he.decrypt(key, exact=True), expected()[number]) is None, (
                number
            )
    assert set(refusals) <= set(NEEDS_THE_KEY), refusals
    assert len(QUERIES) - len(refusals) >= 14
    for number, message in refusals.items():
        assert "secret key" in message
        assert re.search(NEEDS_THE_KEY[number], message), (number, message)


@pytest.mark.once
@pytest.mark.parametrize("kind", ["duckdb", "sqlite", *SERVERS])
def test_q1_needs_no_key_with_ten_columns_and_their_products(kind, key, tmp_path, running):
    # Three blocks of each column.
    lineitem = small_tpch.tables()["lineitem"][:9000]
    clear = small_tpch.clear_answers({1: QUERIES[1]}, {"lineitem": lineitem})[1]
    products = [("l_extendedprice", "l_discount", "l_tax")]
    with empty_store(kind, key, tmp_path, running) as store:
        store.write("lineitem", lineitem, encrypted_among(lineitem, "ten"), products=products)
        q1 = store.query_without_key(QUERIES[1]).he.decrypt(key, exact=True)
        if kind != "duckdb":
            assert "Fetched: sums for 4 groups" in store.explain(QUERIES[1])
    assert difference(q1, clear) is None
    assert q1.sum_charge.tolist() == clear["sum_charge"].to_pylist()


@pytest.mark.once
def test_the_benchmark_reports_each_query_and_what_it_fetched(tmp_path):
    workload = Workload(60_000, 1, queries=(6, 15), settings=("five",), cache=tmp_path)
    q6, q15, median, worst = tpch_sql.run(workload)
    assert re.search(r"fetched [1-9].* rows, decrypted [1-9].* values", q6.unit)
    assert median.figure == pytest.approx((q6.figure + q15.figure) / 2)
    assert worst.figure == max(q6.figure, q15.figure)


@pytest.mark.parametrize("types", ["decimals", "floats"])
def test_q1_and_q6_with_an_order_index(url, key, types):
    # Three blocks of each column.
    exact = small_tpch.tables()["lineitem"][:9000]
    lineitem = exact if types == "decimals" else load_lineitem(small_tpch.SCALE)[:9000]
    with he.sql.connect(url, key) as db:
        secret = ["l_extendedprice", "l_quantity"]
        db.write("lineitem", lineitem, encrypt=secret, order_index="l_quantity")
        # The standard gives Q1's interval a precision, which plain DuckDB does not take.
        q1 = db.query(QUERIES[1].replace("'90' DAY", "'90' DAY (3)"), exact=True)
        q6 = db.query(QUERIES[6], exact=True)
    clear = small_tpch.clear_answers({1: QUERIES[1], 6: QUERIES[6]}, {"lineitem": exact})
    assert difference(q1, clear[1]) is None
    assert difference(q6, clear[6]) is None
    assert len(q1) == 4
    assert q6.revenue[0] > 0
    for total, mean in (("sum_qty", "avg_qty"), ("sum_base_price", "avg_price")):
        rows = zip(q1[total], q1[mean], q1.count_order, strict=True)
        assert all(Fraction(each) / int(count) == average for each, average, count in rows)
