"""A few grouped sums beside a filtered sum, each to the decrypted answer.

The suite `groups` has many groups.
"""

from collections.abc import Iterator

import pandas as pd

import hecache as he
from benchmarks.jobs import race, time_masked_sum
from benchmarks.report import Row, slowdown
from benchmarks.workload import Workload
from hecache.reproduce._harness.measure import measure


def run(workload: Workload) -> Iterator[Row]:
    key, expected = he.keygen(), workload.totals(4)
    encrypted = workload.prices.he.encrypt(key.public)
    table = pd.DataFrame({"group": workload.labels(4), "price": encrypted})
    filtered, few = race(
        workload.repeats,
        {
            "filtered": lambda: time_masked_sum(
                workload, key, lambda: table.loc[table["group"] == 0, "price"].sum(), 1
            ),
            "few": lambda: measure(
                lambda: table.groupby("group")["price"].sum().he.decrypt(key, exact=True),
                lambda totals: totals.to_dict() == expected,
                1,
            ),
        },
    ).values()
    yield slowdown("Sums of 4 groups", few, "a filtered sum", filtered, 5)
