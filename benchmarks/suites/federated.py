"""A whole round of federated averaging: ten clients, each with a million float32 at 7 decimals.

Each client encrypts and serialises, the server parses, adds with weights and serialises, and one
client parses and decrypts. With fewer `--rows` than a million, the models are that small.
"""

import os
import statistics
import time
import weakref
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

import hecache as he
from benchmarks.peers import load
from benchmarks.report import Row, speedup
from benchmarks.workload import Workload
from hecache.reproduce._harness.measure import Timing, require

_CLIENTS, _PARAMETERS, _DECIMALS, _BOUND = 10, 10**6, 7, 8

Models = list[NDArray[np.float32]]
# The average, the bytes of an upload and those of the download.
Outcome = tuple[NDArray[np.float64], int, int]


def run(workload: Workload) -> Iterator[Row]:
    chance = np.random.default_rng(0)
    size = min(workload.rows, _PARAMETERS)
    models = [chance.normal(0, 0.1, size).astype(np.float32) for _ in range(_CLIENTS)]
    weights = chance.integers(100, 5000, _CLIENTS).tolist()
    expected = np.average(np.array(models, np.float64), 0, weights)
    key, peer = he.keygen(), _TenSealCkks()
    for kind, own in ("public", key.public), ("secret", key):
        (ours, (_, upload, download)), (theirs, (_, their_upload, _)) = _in_turns(
            workload.repeats,
            expected,
            lambda own=own: _round(own, key, models, weights),
            lambda kind=kind: peer.round(kind == "public", models, weights),
        )
        name = f"A round of {_CLIENTS} clients with {size:,} floats, under the {kind} key"
        yield speedup(name, ours, "TenSEAL's CKKS", theirs, 15)
        unit = f"MB, and {their_upload / 1e6:.2f} for TenSEAL"
        yield Row("One upload", None, upload / 1e6, unit)
        yield Row("The download", None, download / upload, "uploads", ("at most", 1.1))


def _in_turns(
    repeats: int, expected: Any, *rounds: Callable[..., Outcome]
) -> list[tuple[Timing, Outcome]]:
    seconds: list[list[float]] = [[] for _ in rounds]
    outcomes = {}
    for _ in range(1 + repeats):
        for place, each in enumerate(rounds):
            start = time.process_time()
            outcomes[place] = each()
            seconds[place].append(time.process_time() - start)
            error = np.abs(outcomes[place][0] - expected).max()
            require(error <= 0.5 * 10.0**-_DECIMALS, f"an average is off by {error}")
    return [
        (Timing(own[0], statistics.median(own[1:])), outcomes[place])
        for place, own in enumerate(seconds)
    ]


def _round(
    own: he.PublicKey | he.SecretKey, key: he.SecretKey, models: Models, weights: list[int]
) -> Outcome:
    total: Any = 0
    for model, weight in zip(models, weights, strict=True):
        upload = he.dumps(own.encrypt(model, decimals=_DECIMALS, bound=_BOUND))
        total += he.loads(upload) * weight
    download = he.dumps(total / sum(weights))
    return key.decrypt(he.loads(download)), len(upload), len(download)


class _TenSealCkks:
    """SEAL through TenSEAL's `sealapi`, which beats its `ckks_vector` by needing only one prime.

    The ring is the quickest of 2,048 to 8,192. Clients apply their weights in the clear, so the
    server only adds. Under the secret key, an upload has a seed in place of half of it.
    """

    _RING_SIZE = 8192
    # Ten weights below 2^13 times values below 2^3 then stay within the prime of 60 bits.
    _SCALE = 2.0**39

    def __init__(self) -> None:
        self._seal = seal = load("tenseal.sealapi")
        parameters = seal.EncryptionParameters(seal.SCHEME_TYPE.CKKS)
        parameters.set_poly_modulus_degree(self._RING_SIZE)
        parameters.set_coeff_modulus(seal.CoeffModulus.Create(self._RING_SIZE, [60]))
        self._context = context = seal.SEALContext(parameters, True, seal.SEC_LEVEL_TYPE.TC128)
        generator, public_key = seal.KeyGenerator(context), seal.PublicKey()
        generator.create_public_key(public_key)
        self._encoder, self._evaluator = seal.CKKSEncoder(context), seal.Evaluator(context)
        self._encryptor = seal.Encryptor(context, public_key, generator.secret_key())
        self._decryptor = seal.Decryptor(context, generator.secret_key())
        # The binding serialises only to a file, so that is one in memory.
        self._descriptor = os.memfd_create("ciphertext")
        weakref.finalize(self, os.close, self._descriptor)
        self._path = f"/proc/self/fd/{self._descriptor}"

    def _dumps(self, ciphertext: Any) -> bytes:
        ciphertext.save(self._path)
        return os.pread(self._descriptor, os.fstat(self._descriptor).st_size, 0)

    def _loads(self, data: bytes) -> Any:
        os.pwrite(self._descriptor, data, 0)
        ciphertext = self._seal.Ciphertext()
        ciphertext.load(self._context, self._path)
        return ciphertext

    def _encrypt(self, values: Any, is_public: bool) -> Any:
        plain = self._seal.Plaintext()
        self._encoder.encode(values.tolist(), self._SCALE, plain)
        if not is_public:
            return self._encryptor.encrypt_symmetric(plain)
        ciphertext = self._seal.Ciphertext()
        self._encryptor.encrypt(plain, ciphertext)
        return ciphertext

    def _decrypt(self, ciphertext: Any) -> Any:
        plain = self._seal.Plaintext()
        self._decryptor.decrypt(ciphertext, plain)
        return np.array(self._encoder.decode_double(plain))

    def round(self, is_public: bool, models: Models, weights: list[int]) -> Outcome:
        slots, size = self._RING_SIZE // 2, len(models[0])
        totals: list[Any] = []
        for model, weight in zip(models, weights, strict=True):
            pieces = np.split(model.astype(np.float64) * weight, range(slots, size, slots))
            upload = [self._dumps(self._encrypt(piece, is_public)) for piece in pieces]
            if not totals:
                totals = list(map(self._loads, upload))
                continue
            for total, data in zip(totals, upload, strict=True):
                self._evaluator.add_inplace(total, self._loads(data))
        download = list(map(self._dumps, totals))
        summed = np.concatenate([self._decrypt(self._loads(data)) for data in download])
        return summed[:size] / sum(weights), sum(map(len, upload)), sum(map(len, download))
