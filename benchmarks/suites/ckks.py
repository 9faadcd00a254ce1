"""CKKS against OpenFHE's, at a size that is faster for OpenFHE and far less precise than ours."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

import hecache as he
from benchmarks import jobs, peers
from benchmarks.report import Row, speedup
from benchmarks.workload import Workload
from hecache.reproduce._harness.measure import measure

Floats = NDArray[np.float64]

_PEER = "OpenFHE CKKS"
_LEAST_SPEEDUP = 10


def run(workload: Workload) -> Iterator[Row]:
    key, prices, mask = he.CKKS().keygen(), workload.prices, workload.quarter
    peer, values, expected = _OpenFhe(), prices.to_numpy(), math.fsum(prices[mask])

    def is_right(plain: Any, error: float = 1e-12) -> bool:
        return bool(np.allclose(plain[: workload.rows], values, rtol=0, atol=error))

    def is_total(total: float, error: float = 0) -> bool:
        return math.isclose(total, expected, rel_tol=1e-15, abs_tol=error)

    ours, theirs = jobs.race(
        workload.repeats,
        {
            "ours": lambda: measure(
                lambda: prices.he.encrypt(key.public), lambda each: is_right(key.decrypt(each)), 0
            ),
            "theirs": lambda: measure(
                lambda: peer.encrypt(values), lambda each: is_right(peer.decrypt(each), 0.05), 0
            ),
        },
    ).values()
    yield speedup("CKKS encrypt", ours, _PEER, theirs, _LEAST_SPEEDUP)

    column, blocks = prices.he.encrypt(key.public), peer.encrypt(values)
    dot, indexed, theirs = jobs.race(
        workload.repeats,
        {
            "dot": lambda: measure(lambda: key.decrypt(column.dot(mask)), is_total, 1),
            "index": lambda: measure(lambda: key.decrypt(column[mask].sum()), is_total, 1),
            "theirs": lambda: measure(
                lambda: peer.sum(blocks, mask), lambda total: is_total(total, 10), 1
            ),
        },
    ).values()
    yield speedup("CKKS `column.dot(mask)`", dot, _PEER, theirs, _LEAST_SPEEDUP)
    yield speedup("CKKS `column[mask].sum()`", indexed, _PEER, theirs, _LEAST_SPEEDUP)

    decrypt = measure(lambda: key.decrypt(column), is_right, workload.repeats)
    yield speedup("CKKS decrypt", decrypt, "encrypting", ours, None)


class _OpenFhe:
    """N = 4096 and two primes. Its CKKS packs only slots, and each complex slot takes two rows."""

    # Prices are in thousands, so that a slot's total fits the modulus.
    _UNIT = 1000

    def __init__(self) -> None:
        openfhe = peers.load("openfhe")
        parameters = openfhe.CCParamsCKKSRNS()
        parameters.SetRingDim(peers.RING_SIZE)
        parameters.SetMultiplicativeDepth(1)
        parameters.SetScalingModSize(35)
        parameters.SetFirstModSize(60)
        parameters.SetScalingTechnique(openfhe.FIXEDMANUAL)
        parameters.SetKeySwitchTechnique(openfhe.BV)
        parameters.SetCKKSDataType(openfhe.COMPLEX)
        self._context = openfhe.GenCryptoContext(parameters)
        self._context.Enable(openfhe.PKE)
        self._context.Enable(openfhe.LEVELEDSHE)
        self._keys = self._context.KeyGen()

    def encrypt(self, values: Floats) -> list[Any]:
        context, key = self._context, self._keys.publicKey
        return [
            context.Encrypt(key, context.MakeCKKSPackedPlaintext(slots / self._UNIT))
            for slots in _slots(values)
        ]

    def decrypt(self, blocks: list[Any]) -> Floats:
        plains = (self._context.Decrypt(self._keys.secretKey, block) for block in blocks)
        slots = np.concatenate([plain.GetCKKSPackedValueArray() for plain in plains])
        return slots.view(np.float64) * self._UNIT

    def sum(self, blocks: list[Any], mask: peers.Mask) -> float:
        """The real part of (a + bi)(v - wi) is av + bw. The slots are added in the clear."""
        context = self._context
        products = (
            context.EvalMult(block, context.MakeCKKSPackedPlaintext(slots.conj()))
            for block, slots in zip(blocks, _slots(mask), strict=True)
        )
        total = next(products)
        for product in products:
            context.EvalAddInPlace(total, product)
        return float(self.decrypt([total])[::2].sum())


def _slots(values: Floats | peers.Mask) -> Iterator[NDArray[np.complex128]]:
    for start in range(0, len(values), peers.RING_SIZE):
        part, block = values[start : start + peers.RING_SIZE], np.zeros(peers.RING_SIZE)
        block[: len(part)] = part
        yield block.view(np.complex128)
