"""TPC-H Q1 and Q6 through SQL on MySQL, checked to the last digit. `--rows` sets the scale."""

from collections.abc import Iterator
from decimal import Decimal
from fractions import Fraction
from typing import Any

import pandas as pd
import pyarrow as pa

import hecache as he
from benchmarks.report import Row, duration
from benchmarks.workload import Workload
from hecache.reproduce._harness import tpch
from hecache.reproduce._harness.measure import Timing, in_new_process, measure, peak_memory
from hecache.sql._engines.mysql.install import install
from hecache.sql._engines.mysql.local_server import local_server

# With the specification's validation parameters.
Q1 = """
select l_returnflag, l_linestatus,
    sum(l_quantity) as sum_qty,
    sum(l_extendedprice) as sum_base_price,
    sum(l_extendedprice * (1 - l_discount)) as sum_disc_price,
    sum(l_extendedprice * (1 - l_discount) * (1 + l_tax)) as sum_charge,
    avg(l_quantity) as avg_qty,
    avg(l_extendedprice) as avg_price,
    avg(l_discount) as avg_disc,
    count(*) as count_order
from lineitem
where l_shipdate <= date '1998-12-01' - interval '90' day (3)
group by l_returnflag, l_linestatus
order by l_returnflag, l_linestatus;
"""
Q6 = """
select sum(l_extendedprice * l_discount) as revenue
from lineitem
where l_shipdate >= date '1994-01-01'
    and l_shipdate < date '1994-01-01' + interval '1' year
    and l_discount between 0.06 - 0.01 and 0.06 + 0.01
    and l_quantity < 24;
"""
_NUMBERS = ["l_quantity", "l_extendedprice", "l_discount", "l_tax"]


def typed(lineitem: pd.DataFrame) -> pd.DataFrame:
    """Return the table in the specification's types: decimals and dates."""
    types = dict.fromkeys(_NUMBERS, pa.decimal128(15, 2)) | {"l_shipdate": pa.date32()}
    arrays = {name: pa.array(lineitem[name]).cast(kind) for name, kind in types.items()}
    return lineitem.assign(**{k: pd.arrays.ArrowExtensionArray(v) for k, v in arrays.items()})


def answers(lineitem: pd.DataFrame) -> tuple[list[list[Any]], Fraction]:
    """Return Q1's rows, without the clear average, and Q6's revenue, from integer hundredths."""
    quantity, price, discount, tax = ((lineitem[n] * 100).round().astype("int64") for n in _NUMBERS)
    net = price * (100 - discount)
    terms = pd.DataFrame({"a": quantity, "b": price, "c": net, "d": net * (100 + tax), "n": 1})
    keys = [lineitem[name].astype(str) for name in ("l_returnflag", "l_linestatus")]
    rows = []
    for group, *totals, n in (
        terms[lineitem.l_shipdate <= "1998-09-02"].groupby(keys).sum().itertuples()
    ):
        sums = [Fraction(t, 10**p) for t, p in zip(totals, (2, 2, 4, 6), strict=True)]
        rows.append([*group, *sums, sums[0] / n, sums[1] / n, n])
    chosen = (lineitem.l_shipdate.dt.year == 1994) & discount.between(5, 7) & (quantity < 2400)
    return rows, Fraction(int((price * discount)[chosen].sum()), 10**4)


def q1_rows(result: pd.DataFrame) -> list[list[Any]]:
    rows = result.drop(columns="avg_disc").itertuples(index=False)
    return [[Fraction(v) if isinstance(v, Decimal) else v for v in row] for row in rows]


def run(workload: Workload) -> Iterator[Row]:
    scale = max(round(workload.rows / tpch.LINEITEM_ROWS, 2), 0.01)
    key, lineitem = he.keygen(), tpch.load_lineitem(scale)
    (q1, q6), frame = answers(lineitem), typed(lineitem)
    with local_server("mysql", buffer_pool_mb=int(128 + 2048 * scale), durable=False) as server:
        install(server.url())
        server.run("CREATE DATABASE tpch")
        url, key_file = server.url("tpch"), str(server.folder / "owner.key")
        key.save(key_file)
        with he.sql.connect(url, key) as db:
            db.write("lineitem", frame, encrypt="l_extendedprice")
            db.write("clear", frame, encrypt=[])

            def clear(sql: str, repeats: int) -> float:
                statement = sql.replace("lineitem", "tpch.clear").replace(" (3)", "")
                return measure(lambda: server.run(statement), bool, repeats).median

            unit = "times as long as on a clear table, {}"
            timing, peak = in_new_process(_q6, url, key_file, q6, workload.repeats)
            base = clear(Q6, workload.repeats)
            name = f"TPC-H Q6 on MySQL, scale {scale:g}"
            yield Row(
                name, timing, timing.median / base, unit.format(duration(base)), ("at most", 3)
            )
            yield Row("The client's peak memory in Q6", None, peak / 1e9, "GB", ("under", 1))

            def is_right(result: pd.DataFrame) -> bool:
                # The quantity is clear here, and MySQL rounds its average.
                return [r[:6] + r[7:] for r in q1_rows(result)] == [r[:6] + r[7:] for r in q1]

            timing, base = measure(lambda: db.query(Q1, exact=True), is_right, 1), clear(Q1, 1)
            name = f"TPC-H Q1 on MySQL, scale {scale:g}"
            yield Row(name, timing, timing.median / base, unit.format(duration(base)))


def _q6(url: str, key_file: str, revenue: Fraction, repeats: int) -> tuple[Timing, int]:
    key = he.load_key(key_file)
    assert isinstance(key, he.SecretKey)
    with he.sql.connect(url, key) as db:
        timing = measure(
            lambda: db.query(Q6, exact=True), lambda r: r.revenue[0] == revenue, repeats
        )
    return timing, peak_memory()
