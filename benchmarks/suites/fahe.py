"""FAHE1 and FAHE2 against our Paillier, with one value in each ciphertext."""

import warnings
from collections.abc import Iterator

import pandas as pd

import hecache as he
from benchmarks.report import Row, speedup
from benchmarks.workload import Workload
from hecache.reproduce._harness.measure import Timing, measure

_VALUES = 500
# A Paillier decryption takes milliseconds.
_DECRYPTED = 50


def run(workload: Workload) -> Iterator[Row]:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", he.InsecureSchemeWarning)
        schemes: dict[str, he.FAHE1 | he.FAHE2] = {
            "FAHE1": he.FAHE1(),
            "FAHE2": he.FAHE2(),
            "FAHE1 as published": he.FAHE1(unsafe_as_published=True),
            "FAHE2 as published": he.FAHE2(unsafe_as_published=True),
        }
    paillier = _operations(he.Paillier(), workload)
    for name, scheme in schemes.items():
        for operation, timing in _operations(scheme, workload).items():
            yield speedup(f"{name}: {operation}", timing, "Paillier", paillier[operation], None)
        yield Row(f"{name}: one ciphertext", None, scheme.gamma / 8000, "kB")


def _operations(scheme: he.FAHE1 | he.FAHE2 | he.Paillier, workload: Workload) -> dict[str, Timing]:
    """Time for each key or value. Both sides encrypt with the secret key."""
    key, repeats = scheme.keygen(), workload.repeats
    cents = pd.Series(workload.cents[:_VALUES])
    column, total = cents.he.encrypt(key, packed=False), cents.sum()
    few = cents.head(_DECRYPTED)
    encrypted_few = few.he.encrypt(key, packed=False)
    return {
        "key generation": measure(
            scheme.keygen, lambda new: new.decrypt(new.encrypt(-7)) == -7, repeats
        ),
        "encryption": measure(
            lambda: cents.he.encrypt(key, packed=False),
            lambda result: key.decrypt(result.sum()) == total,
            repeats,
        ).scaled(1 / len(cents)),
        # `a + b` changes only the row map, so additions are timed inside a sum.
        "addition": measure(
            column.sum, lambda result: key.decrypt(result) == total, repeats
        ).scaled(1 / len(cents)),
        "decryption": measure(lambda: key.decrypt(encrypted_few), few.equals, repeats).scaled(
            1 / len(few)
        ),
    }
