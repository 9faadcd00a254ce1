"""Tensors as Flower's arrays. docs/reference/flower.md specifies them."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np
from flwr.app import Array, ArrayRecord

from hecache._arrays import wire
from hecache._arrays.tensor import EncryptedTensor
from hecache._base.arguments import check_count
from hecache._column.encryption import Options
from hecache._keys.encryptor import _for_decryption
from hecache._keys.keys import SecretKey
from hecache._numbers import integers

STYPE = "hecache"
# Counters, such as those of batch normalisation, are far larger than weights. This is one digit.
_INTEGER_BOUND = 2**31 - 1


def is_float(array: Array) -> bool:
    return np.dtype(array.dtype).kind == "f"


@dataclass(frozen=True)
class Encoding:
    """What all the clients share, so that no upload's size or scale depends on its values."""

    decimals: int
    bound: Any

    def __post_init__(self) -> None:
        check_count("decimals", self.decimals, minimum=0)
        if Options(self.decimals, self.bound).bound is None:
            raise TypeError("bound must be a number: the largest magnitude of a weight")

    def options(self, floats: bool) -> dict[str, Any]:
        if floats:
            return {"decimals": self.decimals, "bound": self.bound}
        return {"bound": _INTEGER_BOUND}

    def digits(self, floats: bool) -> int:
        options = Options(**self.options(floats))
        return integers.digit_count(round(options.exact_bound() * 10 ** (options.decimals or 0)))


def as_array(tensor: EncryptedTensor, dtype: str) -> Array:
    return Array(dtype, tensor.shape, STYPE, wire.dumps(tensor))


def tensor_in(array: Array) -> EncryptedTensor:
    """No other kind of part is parsed."""
    if array.stype != STYPE:
        raise ValueError("it is not encrypted; give the ClientApp he.flower.EncryptionMod")
    tensor = wire.read(array.data, None, {"tensor": wire.READERS["tensor"]})
    if not isinstance(tensor, EncryptedTensor):
        raise ValueError("it is not one tensor")
    return tensor


def decrypt(arrays: ArrayRecord, key: SecretKey) -> ArrayRecord:
    """A clear copy of a model, such as the `result.arrays` of `EncryptedFedAvg.start`.

    Each array has the dtype that it had in the initial model, so averaged integers are rounded.
    """
    if not isinstance(arrays, ArrayRecord):
        raise TypeError(f"expected an ArrayRecord, not {type(arrays).__name__}")
    secret = SecretKey(_for_decryption(key))
    clear = ArrayRecord()
    for name, array in arrays.items():
        if array.stype != STYPE:
            clear[name] = array
            continue
        if (dtype := np.dtype(array.dtype)).kind not in "biuf":
            raise ValueError(f"array {name!r} has the dtype {dtype}, which holds no numbers")
        values = secret.decrypt(tensor_in(array))
        clear[name] = Array(np.asarray(values if is_float(array) else np.rint(values), dtype))
    return clear
