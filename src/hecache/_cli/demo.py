"""`hecache demo`: encrypt, sum, group and decrypt the prices of TPC-H at scale 1, with timings."""

import time
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
import pandas as pd

import hecache as he
from hecache.reproduce._harness import tpch
from hecache.reproduce._harness.files import folder
from hecache.reproduce._harness.machine import processor


@contextmanager
def _timed(statement: str) -> Iterator[None]:
    start = time.perf_counter()
    yield
    print(f"{(time.perf_counter() - start) * 1e3:>9,.1f} ms  {statement}", flush=True)


def run() -> None:
    with _timed("load l_extendedprice and l_orderkey (generated on the first run)"):
        try:
            cents, orders = tpch.load_cents(), tpch.load_order_keys()
        except RuntimeError as problem:
            raise he.Error(str(problem)) from None
        prices = pd.Series(cents / 100, name="l_extendedprice")
    if len(orders) != len(prices):
        raise he.Error(
            f"there are {len(prices):,} prices and {len(orders):,} order keys; delete them in "
            f"{folder()}, where they may be damaged, and try again"
        )
    with _timed("key = he.keygen()"):
        key = he.keygen()
    with _timed("enc = prices.he.encrypt(key.public)"):
        encrypted = prices.he.encrypt(key.public)
    with _timed("total = enc.sum()"):
        encrypted_total = encrypted.sum()
    with _timed("key.decrypt(total, exact=True)"):
        total = key.decrypt(encrypted_total, exact=True)
    with _timed("enc.he.decrypt(key)"):
        decrypted = encrypted.he.decrypt(key)

    if total != tpch.PRICE_TOTAL:
        raise he.Error(
            f"the total is {total}, not {tpch.PRICE_TOTAL}; delete the prices in {folder()}, which "
            "may be damaged, and try again"
        )
    if not decrypted.equals(prices):
        raise he.Error("the decrypted column differs from the input; report this as a bug")
    print(f"\nThe total, {total!r}, is exact, and all {len(prices):,} values came back unchanged.")
    print(f"The encrypted column takes {encrypted.array.nbytes / len(prices):.1f} bytes a value.")
    print(f"{processor()}; {he.build_info()['isa']} kernels.\n")

    table = pd.DataFrame({"l_orderkey": orders, "l_extendedprice": encrypted})
    with _timed('totals = table.groupby("l_orderkey")["l_extendedprice"].sum()'):
        encrypted_totals = table.groupby("l_orderkey")["l_extendedprice"].sum()
    with _timed("totals.he.decrypt(key, exact=True)"):
        totals = encrypted_totals.he.decrypt(key, exact=True)
    if not _are_exact(totals, cents, orders):
        raise he.Error("the orders' totals differ from exact arithmetic; report this as a bug")
    print(f"\nThe totals of all {len(totals):,} orders equal exact integer arithmetic.")


def _are_exact(totals: pd.Series, cents: tpch.Integers, orders: tpch.Integers) -> bool:
    expected = pd.Series(cents).groupby(orders).sum()
    return np.array_equal(totals.index, expected.index) and all(
        total == tpch.from_cents(each)
        for total, each in zip(totals.tolist(), expected.tolist(), strict=True)
    )
