"""Encrypt, sum and decrypt the six million prices of TPC-H at scale 1, with timings."""

import time
from collections.abc import Iterator
from contextlib import contextmanager

import pandas as pd

import hecache as he
from benchmarks import report
from hecache.reproduce import _tpch as tpch
from hecache.reproduce._machine import processor
from hecache.reproduce._measure import require


@contextmanager
def timed(statement: str) -> Iterator[None]:
    start = time.perf_counter()
    yield
    print(f"{report.duration(time.perf_counter() - start):>10}  {statement}")


def main() -> None:
    with timed("load l_extendedprice (generated on the first run)"):
        prices = pd.Series(tpch.load_cents() / 100, name="l_extendedprice")
    with timed("key = he.keygen()"):
        key = he.keygen()
    with timed("enc = prices.he.encrypt(key.public)"):
        encrypted = prices.he.encrypt(key.public)
    with timed("total = enc.sum()"):
        encrypted_total = encrypted.sum()
    with timed("key.decrypt(total, exact=True)"):
        total = key.decrypt(encrypted_total, exact=True)
    with timed("enc.he.decrypt(key)"):
        decrypted = encrypted.he.decrypt(key)

    require(total == tpch.PRICE_TOTAL, f"the total is {total}, not {tpch.PRICE_TOTAL}")
    require(decrypted.equals(prices), "the decrypted column differs from the input")
    print(f"\nThe total, {total!r}, is exact, and all {len(prices):,} values came back unchanged.")
    print(f"The encrypted column takes {encrypted.array.nbytes / len(prices):.1f} bytes a value.")
    print(f"{processor()}; {he.build_info()['isa']} kernels.")


if __name__ == "__main__":
    main()
