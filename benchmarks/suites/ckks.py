"""CKKS against OpenFHE's, at a size that is faster for OpenFHE and far less precise than ours."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np

import hecache as he
from benchmarks import peers
from benchmarks.report import Row, speedup
from benchmarks.workload import Workload
from hecache.reproduce._harness.measure import Timing, measure

_PEER = "OpenFHE CKKS"
_PEER_SLOTS = 2048
# The peer is timed on this many rows, and scaled.
_PEER_ROWS = 100 * _PEER_SLOTS


def run(workload: Workload) -> Iterator[Row]:
    key, prices, repeats = he.CKKS().keygen(), workload.prices, workload.repeats
    chosen = workload.labels(4) == 0
    peer_encrypt, peer_sum = _time_peer(workload)

    def is_right(plain: Any) -> bool:
        return bool(np.allclose(plain, prices, rtol=0, atol=1e-12))

    encrypt = measure(
        lambda: prices.he.encrypt(key.public), lambda each: is_right(key.decrypt(each)), repeats
    )
    yield speedup("CKKS encrypt", encrypt, _PEER, peer_encrypt, None)

    encrypted, expected = prices.he.encrypt(key.public), math.fsum(prices[chosen])
    total = measure(
        lambda: encrypted[chosen].sum(),
        lambda each: math.isclose(key.decrypt(each), expected, rel_tol=1e-15),
        repeats,
    )
    yield speedup("CKKS sum of a random quarter", total, _PEER, peer_sum, None)

    decrypt = measure(lambda: key.decrypt(encrypted), is_right, repeats)
    yield speedup("CKKS decrypt", decrypt, "encrypting", encrypt, None)


def _time_peer(workload: Workload) -> tuple[Timing, Timing]:
    """Encryption and a masked sum at N = 4096, without the final fold across slots."""
    # Imported there on one thread.
    openfhe = peers.load("openfhe")
    parameters = openfhe.CCParamsCKKSRNS()
    parameters.SetRingDim(2 * _PEER_SLOTS)
    parameters.SetMultiplicativeDepth(1)
    parameters.SetScalingModSize(35)
    parameters.SetFirstModSize(60)
    parameters.SetScalingTechnique(openfhe.FIXEDMANUAL)
    parameters.SetKeySwitchTechnique(openfhe.BV)
    context = openfhe.GenCryptoContext(parameters)
    context.Enable(openfhe.PKE)
    context.Enable(openfhe.LEVELEDSHE)
    keys = context.KeyGen()

    # In millions, so that the totals fit its modulus.
    values = workload.prices.to_numpy()[:_PEER_ROWS] / 1e6
    mask = (workload.labels(4)[:_PEER_ROWS] == 0).astype(np.float64)
    starts = range(0, len(values), _PEER_SLOTS)

    def encode(array: Any, start: int) -> Any:
        return context.MakeCKKSPackedPlaintext(array[start : start + _PEER_SLOTS].tolist())

    def encrypt() -> list[Any]:
        return [context.Encrypt(keys.publicKey, encode(values, start)) for start in starts]

    def masked_sum() -> Any:
        total = context.EvalMult(blocks[0], encode(mask, 0))
        for block, start in zip(blocks[1:], starts[1:], strict=True):
            context.EvalAddInPlace(total, context.EvalMult(block, encode(mask, start)))
        return total

    def adds_up_to(block: Any, expected: float) -> bool:
        slots = context.Decrypt(keys.secretKey, block).GetRealPackedValue()
        return math.isclose(math.fsum(slots), expected, rel_tol=1e-4)

    blocks, repeats, factor = encrypt(), workload.repeats, len(workload.prices) / len(values)
    first = values[:_PEER_SLOTS].sum()
    return (
        measure(encrypt, lambda each: adds_up_to(each[0], first), repeats).scaled(factor),
        measure(masked_sum, lambda each: adds_up_to(each, values @ mask), repeats).scaled(factor),
    )
