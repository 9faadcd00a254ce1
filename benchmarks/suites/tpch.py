"""TPC-H Q1 and Q6 in pandas, to the decrypted answer and its last digit. Always at scale 1."""

from collections.abc import Callable, Iterator
from decimal import Decimal
from fractions import Fraction
from typing import Any

import numpy as np
import pandas as pd

import hecache as he
from benchmarks.jobs import race
from benchmarks.report import Row, duration
from benchmarks.workload import Workload
from hecache.reproduce._harness import tpch
from hecache.reproduce._harness.measure import Timing, measure

# The specification's validation queries, before its rounding to two places. For each group: its
# rows, and the sums of quantity, price, discounted price and charge.
_Q1 = {
    ("A", "F"): (1478493, "37734107 56586554400.73 53758257134.8700 55909065222.827692"),
    ("N", "F"): (38854, "991417 1487504710.38 1413082168.0541 1469649223.194375"),
    ("N", "O"): (2920374, "74476040 111701729697.74 106118230307.6056 110367043872.497010"),
    ("R", "F"): (1478870, "37719753 56568041380.90 53741292684.6040 55889619119.831932"),
}
_Q1_AVERAGE_DISCOUNTS = (0.049985295838, 0.050093426674, 0.049996586054, 0.050009405830)
_Q6_REVENUE = Decimal("123141078.2283")


def q1(lineitem: pd.DataFrame) -> pd.DataFrame:
    rows = lineitem[lineitem.l_shipdate <= "1998-09-02"]
    # Rounding makes each clear factor a short decimal again: in floats, 1 - 0.07 is not 0.93.
    discounted = rows.l_extendedprice * (1 - rows.l_discount).round(2)
    rows = rows.assign(discounted=discounted, charge=discounted * (1 + rows.l_tax).round(2))
    return rows.groupby(["l_returnflag", "l_linestatus"], observed=True).agg(
        sum_qty=("l_quantity", "sum"),
        sum_base_price=("l_extendedprice", "sum"),
        sum_disc_price=("discounted", "sum"),
        sum_charge=("charge", "sum"),
        avg_qty=("l_quantity", "mean"),
        avg_price=("l_extendedprice", "mean"),
        avg_disc=("l_discount", "mean"),
        count_order=("l_tax", "size"),
    )


def q6(lineitem: pd.DataFrame) -> Any:
    rows = lineitem[
        lineitem.l_shipdate.between("1994-01-01", "1994-12-31")
        & lineitem.l_discount.between(0.05, 0.07)
        & (lineitem.l_quantity < 24)
    ]
    return (rows.l_extendedprice * rows.l_discount).sum()


def q1_answer() -> dict[tuple[str, str], list[Any]]:
    """Return the rows of Q1 at scale 1. The clear average discount has twelve places."""
    answer = {}
    for (group, (count, text)), discount in zip(_Q1.items(), _Q1_AVERAGE_DISCOUNTS, strict=True):
        sums = [Fraction(each) for each in text.split()]
        answer[group] = [*sums, sums[0] / count, sums[1] / count, discount, count]
    return answer


def q1_rows(result: pd.DataFrame, key: he.SecretKey) -> dict[tuple[str, str], list[Any]]:
    """Return the decrypted result of `q1` in the form of `q1_answer`."""
    plain = result.he.decrypt(key, exact=True)
    return {
        group: [*map(Fraction, values), round(discount, 12), count]
        for group, *values, discount, count in plain.itertuples()
    }


def run(workload: Workload) -> Iterator[Row]:
    key, clear = he.keygen(), tpch.load_lineitem()
    prices = clear.he.encrypt(key.public, columns="l_extendedprice")
    both = prices.he.encrypt(key.public, columns="l_quantity")

    def row(name: str, ours: Callable[[], Timing], plain: Callable[[], Timing]) -> Row:
        timing, base = race(workload.repeats, {"ours": ours, "plain": plain}).values()
        unit = f"times as long as pandas with no encryption, {duration(base.median)}"
        return Row(f"TPC-H {name}", timing, timing.median / base.median, unit)

    def is_near(found: Any, expected: Any) -> bool:
        return bool(np.allclose(np.array(found, float), np.array(expected, float), rtol=1e-9))

    answer = q1_answer()
    yield row(
        "Q1",
        lambda: measure(lambda: q1_rows(q1(both), key), lambda rows: rows == answer, 0),
        lambda: measure(
            lambda: q1(clear), lambda rows: is_near(rows.loc[[*answer]], [*answer.values()]), 0
        ),
    )
    yield row(
        "Q6",
        lambda: measure(
            lambda: key.decrypt(q6(prices), exact=True), lambda total: total == _Q6_REVENUE, 1
        ),
        lambda: measure(lambda: q6(clear), lambda total: is_near(total, _Q6_REVENUE), 1),
    )
