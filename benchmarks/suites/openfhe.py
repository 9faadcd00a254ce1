"""From an array to OpenFHE's serialised ciphertexts, under one context and key, on one thread."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

import hecache as he
from benchmarks import peers
from benchmarks.jobs import race
from benchmarks.report import Row, speedup
from benchmarks.workload import Workload
from hecache.reproduce._harness.measure import environment, measure

_openfhe = peers.load("openfhe")

_CIPHERTEXTS = 32
_PLAINTEXT_MODULUS = 65537


def run(workload: Workload) -> Iterator[Row]:
    bgv = _openfhe.CCParamsBGVRNS()
    bgv.SetPlaintextModulus(_PLAINTEXT_MODULUS)
    small = workload.cents % (_PLAINTEXT_MODULUS // 2)
    with environment(HECACHE_THREADS="1"):
        yield _compare("BGV", bgv, small, workload.repeats)
        # In millions, which leaves the default context room for products.
        yield _compare("CKKS", _openfhe.CCParamsCKKSRNS(), workload.cents / 1e8, workload.repeats)


def _compare(scheme: str, parameters: Any, column: Any, repeats: int) -> Row:
    parameters.SetMultiplicativeDepth(2)
    context = _openfhe.GenCryptoContext(parameters)
    context.Enable(_openfhe.PKE)
    pair = context.KeyGen()
    key = he.openfhe.import_key(context, pair.publicKey)
    slots, exact = context.GetBatchSize(), scheme == "BGV"
    values = column[: _CIPHERTEXTS * slots]
    blocks = [values[start : start + slots] for start in range(0, len(values), slots)]
    encode = context.MakePackedPlaintext if exact else context.MakeCKKSPackedPlaintext

    def ours() -> list[bytes]:
        return list(he.openfhe.serialize(pd.Series(values, copy=False).he.encrypt(key)))

    def theirs() -> list[bytes]:
        encrypted = (context.Encrypt(pair.publicKey, encode(each.tolist())) for each in blocks)
        return [_openfhe.Serialize(each, _openfhe.BINARY) for each in encrypted]

    def holds(data: bytes, block: Any) -> bool:
        loaded = _openfhe.DeserializeCiphertextString(data, _openfhe.BINARY)
        plain = context.Decrypt(pair.secretKey, loaded)
        found = plain.GetPackedValue() if exact else plain.GetRealPackedValue()
        return bool(np.allclose(found[: len(block)], block, rtol=0, atol=1e-9))

    def is_right(result: list[bytes]) -> bool:
        return len(result) == len(blocks) and all(map(holds, result, blocks))

    name = f"OpenFHE {scheme} at depth 2, {len(values):,} values to bytes"
    timing, base = race(
        repeats,
        {
            "ours": lambda: measure(ours, is_right, 0),
            "theirs": lambda: measure(theirs, is_right, 0),
        },
    ).values()
    return speedup(name, timing, "OpenFHE", base, 8)
