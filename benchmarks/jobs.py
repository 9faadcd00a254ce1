"""hecache's timings that several suites share."""

from collections.abc import Callable

import pandas as pd

import hecache as he
from benchmarks.workload import Workload
from hecache.reproduce._measure import Timing, measure


def time_encrypt(
    workload: Workload,
    key: he.SecretKey,
    under: object,
    prepare: Callable[[], object] = lambda: None,
) -> Timing:
    """Time the prices' encryption under a key or an Encryptor; `key` checks the results."""
    prices = workload.prices
    return measure(
        lambda: prices.he.encrypt(under),
        lambda encrypted: encrypted.he.decrypt(key).equals(prices),
        workload.repeats,
        prepare,
    )


def time_fresh_encrypt(workload: Workload) -> Timing:
    """Time the prices' encryption under a public key with no cache."""
    key = he.keygen()
    return time_encrypt(workload, key, key.public)


def time_numbers(
    key: he.SecretKey, encryptor: he.Encryptor, values: list[int], repeats: int
) -> Timing:
    return measure(
        lambda: [encryptor.encrypt(value) for value in values],
        lambda results: [key.decrypt(result) for result in results] == values,
        repeats,
        prepare=encryptor.fill,
    ).scaled(1 / len(values))


def _table(workload: Workload, key: he.SecretKey, groups: int) -> pd.DataFrame:
    encrypted = workload.prices.he.encrypt(key.public)
    return pd.DataFrame({"group": workload.labels(groups), "price": encrypted})


def time_filtered_sum(workload: Workload) -> Timing:
    key = he.keygen()
    table, expected = _table(workload, key, 4), workload.totals(4).get(0, 0)
    return measure(
        lambda: table.loc[table["group"] == 0, "price"].sum(),
        lambda total: bool(key.decrypt(total, exact=True) == expected),
        workload.repeats,
    )


def time_group_sums(workload: Workload, groups: int) -> Timing:
    key = he.keygen()
    table, expected = _table(workload, key, groups), workload.totals(groups)
    return measure(
        lambda: table.groupby("group")["price"].sum(),
        lambda totals: totals.he.decrypt(key, exact=True).to_dict() == expected,
        workload.repeats,
    )
