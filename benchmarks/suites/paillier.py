"""Paillier at 3072 bits, against HEU's ZPaillier and python-paillier on gmpy2."""

import pickle
from collections.abc import Iterator

import phe
from heu import phe as heu

import hecache as he
from benchmarks.jobs import time_encrypt
from benchmarks.report import Row, speedup
from benchmarks.workload import Workload
from hecache.reproduce._measure import Timing, measure, require

_BITS = 3072
_COLUMN_ROWS = 200_000
_SINGLE_VALUES = 200
_PHE_VALUES = 10


def run(workload: Workload) -> Iterator[Row]:
    key, cents = he.Paillier(_BITS).keygen(), workload.cents[:_SINGLE_VALUES].tolist()
    peer = _time_heu(cents, workload.repeats)
    fresh = _time_numbers(key, he.Encryptor(key.public), cents, workload.repeats)
    yield speedup("One Paillier ciphertext", fresh, "HEU ZPaillier", peer, 1)
    slow = _time_phe(cents[:_PHE_VALUES], workload.repeats)
    yield speedup("One Paillier ciphertext", fresh, "phe", slow, 20)

    # A refill would be a second thread.
    pool = he.caches.ZeroPool(capacity=len(cents), refill=False)
    with he.Encryptor(key.public, pool, threads=1) as encryptor:
        pooled = _time_numbers(key, encryptor, cents, workload.repeats)
        require(encryptor.stats.misses == 0, "a full pool ran out")
    yield speedup("One Paillier ciphertext from a full pool", pooled, "no cache", fresh, 50)

    # Checking a column takes several times as long as encrypting it.
    column = Workload(min(workload.rows, _COLUMN_ROWS), repeats=1)
    name = f"{column.rows:,} prices under Paillier"
    timing = time_encrypt(column, key, key.public)
    yield speedup(f"Encrypt {name}", timing, "HEU ZPaillier", peer.scaled(column.rows), 30)
    size = len(pickle.dumps(column.prices.he.encrypt(key.public)))
    yield Row(f"Store {name}", None, size / column.rows, "bytes a value", ("at most", 24))


def _time_numbers(
    key: he.SecretKey, encryptor: he.Encryptor, values: list[int], repeats: int
) -> Timing:
    return measure(
        lambda: [encryptor.encrypt(value) for value in values],
        lambda results: [key.decrypt(result) for result in results] == values,
        repeats,
        prepare=encryptor.fill,
    ).scaled(1 / len(values))


def _time_heu(values: list[int], repeats: int) -> Timing:
    kit = heu.setup(heu.SchemaType.ZPaillier, _BITS)
    encryptor, decryptor = kit.encryptor(), kit.decryptor()
    return measure(
        lambda: [encryptor.encrypt_raw(value) for value in values],
        lambda results: [decryptor.decrypt_raw(result) for result in results] == values,
        repeats,
    ).scaled(1 / len(values))


def _time_phe(values: list[int], repeats: int) -> Timing:
    require(phe.util.HAVE_GMP, "phe is running without gmpy2")
    public, secret = phe.generate_paillier_keypair(n_length=_BITS)
    return measure(
        lambda: [public.encrypt(value) for value in values],
        lambda results: [secret.decrypt(result) for result in results] == values,
        repeats,
    ).scaled(1 / len(values))
