"""TPC-H Q1 and Q6 at scale 0.01, against Fractions. `make bench ARGS=tpch` checks scale 1."""

from collections import defaultdict
from fractions import Fraction

import pandas as pd
import pytest

from benchmarks.suites.tpch import q1, q1_rows, q6
from hecache.reproduce._harness.tpch import load_lineitem


@pytest.fixture(scope="module")
def lineitem():
    return load_lineitem(0.01)


@pytest.fixture(scope="module")
def exact_rows(lineitem):
    return [
        ([Fraction(round(each * 100), 100) for each in numbers], (flag, status), shipped)
        for *numbers, flag, status, shipped in lineitem.itertuples(index=False)
    ]


def test_q1(key, lineitem, exact_rows):
    groups, last_day = defaultdict(list), pd.Timestamp("1998-09-02")
    for (quantity, price, discount, tax), group, shipped in exact_rows:
        if shipped <= last_day:
            net = price * (1 - discount)
            groups[group].append((quantity, price, net, net * (1 + tax), discount))
    expected = {}
    for group, rows in groups.items():
        *sums, discounts = map(sum, zip(*rows, strict=True))
        n = len(rows)
        expected[group] = [*sums, sums[0] / n, sums[1] / n, round(float(discounts / n), 12), n]

    table = lineitem.he.encrypt(key.public, columns=["l_extendedprice", "l_quantity"])
    assert len(expected) == 4
    assert q1_rows(q1(table), key) == expected


def test_q6(key, lineitem, exact_rows):
    expected = sum(
        price * discount
        for (quantity, price, discount, _), _, shipped in exact_rows
        if shipped.year == 1994 and 5 <= discount * 100 <= 7 and quantity < 24
    )
    table = lineitem.he.encrypt(key.public, columns="l_extendedprice")
    assert key.decrypt(q6(table), exact=True) == expected > 0
