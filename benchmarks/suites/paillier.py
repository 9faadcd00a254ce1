"""Paillier at 3072 bits, against HEU's ZPaillier and python-paillier on gmpy2."""

import pickle
from collections.abc import Iterator

import hecache as he
from benchmarks.baselines import time_paillier
from benchmarks.jobs import race, time_encrypt, time_numbers
from benchmarks.peers import PAILLIER_BITS, HeuPaillier, PhePaillier
from benchmarks.report import Row, speedup
from benchmarks.workload import Workload
from hecache.reproduce._harness.measure import require

_COLUMN_ROWS = 200_000
_SINGLE_VALUES = 200
_PHE_VALUES = 10


def run(workload: Workload) -> Iterator[Row]:
    key, cents = he.Paillier(PAILLIER_BITS).keygen(), workload.cents[:_SINGLE_VALUES].tolist()
    heu, phe, uncached = HeuPaillier(), PhePaillier(), he.Encryptor(key.public)
    fresh, peer, slow = race(
        workload.repeats,
        {
            "ours": lambda: time_numbers(key, uncached, cents, 0),
            "HEU": lambda: time_paillier(heu, cents, 0),
            "phe": lambda: time_paillier(phe, cents[:_PHE_VALUES], 0),
        },
    ).values()
    yield speedup("One Paillier ciphertext", fresh, "HEU ZPaillier", peer, 1)
    yield speedup("One Paillier ciphertext", fresh, "phe", slow, 20)

    # A refill would be a second thread.
    pool = he.caches.ZeroPool(capacity=len(cents), refill=False)
    with he.Encryptor(key.public, pool, threads=1) as encryptor:
        pooled = time_numbers(key, encryptor, cents, workload.repeats)
        require(encryptor.stats.misses == 0, "a full pool ran out")
    yield speedup("One Paillier ciphertext from a full pool", pooled, "no cache", fresh, 50)

    # Checking a column takes several times as long as encrypting it.
    column = Workload(min(workload.rows, _COLUMN_ROWS), repeats=1)
    name = f"{column.rows:,} prices under Paillier"
    timing = time_encrypt(column, key, key.public)
    yield speedup(f"Encrypt {name}", timing, "HEU ZPaillier", peer.scaled(column.rows), 30)
    size = len(pickle.dumps(column.prices.he.encrypt(key.public)))
    yield Row(f"Store {name}", None, size / column.rows, "bytes a value", ("at most", 24))
