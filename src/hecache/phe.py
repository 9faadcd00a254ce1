"""Keys and numbers in the JSON of python-paillier (`phe`), as its tool `pheutil` stores them.

The `phe` package itself is not needed.
"""

from __future__ import annotations

import base64 as _base64
import json as _json
import math as _math
import re as _re
from decimal import Decimal as _Decimal
from fractions import Fraction as _Fraction
from typing import Any as _Any

from hecache import _core
from hecache import errors as _errors
from hecache._base import disk as _disk
from hecache._column import paillier as _whole
from hecache._column.encryption import Options as _Options
from hecache._column.number import EncryptedNumber as _EncryptedNumber
from hecache._keys import keys as _keys
from hecache._numbers import number_type as _number_type

__all__ = ["dumps", "load_key", "loads", "save_key"]

# A number is its plaintext times 16^e. Floats need e from -282 to 242.
_MAX_EXPONENT = 1000
# Any float, at the exponent of -32 that pheutil gives it.
_DEFAULT_BOUND = 2**1024 * 16**32
# A scale that has to be rounded keeps this many bits.
_ROUNDED_BITS = 128
# Far above the largest key or number.
_MAX_BYTES = 2**20


def _context(key: object) -> _whole.Context:
    if not isinstance(key, _keys.PublicKey | _keys.SecretKey):
        raise TypeError(
            f"expected a key from he.phe.load_key or he.Paillier, not {type(key).__name__}"
        )
    return _whole.Context(key._key.scheme, key.id)


def _require(condition: object, problem: str) -> None:
    if not condition:
        raise _errors.CorruptDataError(f"{problem}; expected the JSON that pheutil writes")


def _parse(text: str | bytes) -> dict[str, _Any]:
    _require(len(text) <= _MAX_BYTES, "the text is too long")
    try:
        fields = _json.loads(text)
    except (ValueError, RecursionError):
        # The parser's exception holds the text, which may be a secret, so it is not chained.
        fields = None
    _require(isinstance(fields, dict), "the text is not a JSON object")
    return dict(fields)


def _key_integer(fields: dict[str, _Any], name: str) -> int:
    text = fields.get(name)
    digits = text.rstrip("=") if isinstance(text, str) else ""
    valid = _re.fullmatch(r"[A-Za-z0-9_-]+", digits) and len(digits) % 4 != 1
    _require(valid, f'"{name}" is missing, or is not base64url')
    return int.from_bytes(_base64.urlsafe_b64decode(digits + "=="), "big")


def _key_text(value: int) -> str:
    data = value.to_bytes((value.bit_length() + 7) // 8, "big")
    return _base64.urlsafe_b64encode(data).decode().rstrip("=")


def _read_key(fields: dict[str, _Any]) -> _keys.PublicKey | _keys.SecretKey:
    _require(fields.get("kty") == "DAJ", '"kty" is not "DAJ"')
    public = fields.get("pub", fields)
    _require(isinstance(public, dict), '"pub" is not an object')
    _require(public.get("alg") == "PAI-GN1", '"alg" is not "PAI-GN1"')
    n = _key_integer(public, "n")
    if n.bit_length() < 2048:
        raise ValueError(
            f"a key of {n.bit_length()} bits is too weak; make one of at least 2048 bits, with "
            "he.Paillier().keygen() or pheutil genpkey --keysize 3072"
        )
    if public is fields:
        return _keys.PublicKey(_core.paillier_public_key(n))
    p, q = _key_integer(fields, "p"), _key_integer(fields, "q")
    _require(p * q == n, '"p" and "q" are not the factors of "n"')
    return _keys.SecretKey(_core.paillier_secret_key(p, q))


def load_key(path: _disk.StrPath) -> _keys.PublicKey | _keys.SecretKey:
    """Read a public or a private key file, as a key of `he.Paillier`.

    Raises:
        CorruptDataError: The file is not such a key.
        ValueError: The key has under 2048 bits, or is otherwise unsafe.
    """
    path = _disk.local_path(path)
    with path.open("rb") as file:
        text = file.read(_MAX_BYTES + 1)
    try:
        return _read_key(_parse(text))
    except (_errors.Error, ValueError) as error:
        raise type(error)(f"key file {str(path)!r}: {error}") from None


def save_key(key: _keys.PublicKey | _keys.SecretKey, path: _disk.StrPath) -> None:
    """Write a key of `he.Paillier(s=1)` to a new file. An existing one raises FileExistsError.

    Only its owner can read the file of a secret key. The format has no passphrase.
    """
    n = _context(key).modulus()
    common = {"kty": "DAJ", "kid": f"hecache key {key.id}"}
    fields: dict[str, _Any] = {**common, "alg": "PAI-GN1", "key_ops": ["encrypt"]}
    fields["n"] = _key_text(n)
    if isinstance(key, _keys.SecretKey):
        p, q = map(_key_text, _core.paillier_factors(key._key))
        fields = {**common, "key_ops": ["decrypt"], "p": p, "q": q, "pub": fields}
    text = _json.dumps(fields).encode() + b"\n"
    _keys.write_new(_disk.local_path(path), text, secret=isinstance(key, _keys.SecretKey))


def loads(
    text: str | bytes, key: _keys.PublicKey | _keys.SecretKey, *, bound: _Any = None
) -> _EncryptedNumber:
    """An encrypted number from its JSON: an integer if its exponent is not negative, else a float.

    Args:
        text: `{"v": ciphertext, "e": exponent}`.
        key: The key that encrypted it. The JSON does not say; decryption detects a wrong one.
        bound: The largest magnitude that it can have. The default covers any float that pheutil
            encrypts, and a smaller one leaves more room for arithmetic. Decryption checks it.
    """
    if not isinstance(text, str | bytes):
        raise TypeError(f"expected JSON text, not {type(text).__name__}; read the file first")
    context = _context(key)
    fields = _parse(text)
    digits, exponent = fields.get("v"), fields.get("e")
    digits = str(digits) if type(digits) is int else digits
    valid = isinstance(digits, str) and _re.fullmatch(r"[0-9]{1,5000}", digits)
    _require(valid, '"v" is missing, or is not the digits of a ciphertext')
    _require(
        type(exponent) is int and abs(exponent) <= _MAX_EXPONENT,
        f'"e" is missing, or is not a whole number from -{_MAX_EXPONENT} to {_MAX_EXPONENT}',
    )
    unit: _Fraction = _Fraction(16) ** fields["e"]
    if bound is None:
        largest = _DEFAULT_BOUND / max(unit, _Fraction(1))
    else:
        largest = _Options(bound=bound).exact_bound() / unit
    # Unlike int, Decimal reads and writes more than 4300 digits.
    part = _whole.Part(int(_Decimal(str(digits))), context.checked(_math.ceil(largest)), unit)
    if not _core.paillier_is_ciphertext(context.scheme, part.residue):
        raise _errors.CorruptDataError(
            f'"v" is no ciphertext under key {key.id:.8}; pass the key that encrypted it'
        )
    return _whole.WholeNumber(context, part, _number_type.FLOAT if unit < 1 else _number_type.INT)


def dumps(number: _EncryptedNumber, *, rounded: bool = False) -> str:
    """The JSON of an encrypted number, with fresh randomness. It needs no key.

    Args:
        number: Under a key of `he.Paillier(s=1)`: a single value, or a row or a sum of a column
            that was encrypted with `packed=False`.
        rounded: Allow a scale that is no power of two, as of a price or a mean. The value then
            changes by less than 2^-128 of itself.
    """
    if isinstance(number, _whole.WholeNumber):
        context, parts = number._context, [number._part]
    elif isinstance(number, _EncryptedNumber) and (stores := number._column.stores()):
        context = _whole.Context(stores[0].scheme, stores[0].key_id)
        parts = context.parts(number._column)
    else:
        raise TypeError(
            f"expected one encrypted number, not {type(number).__name__}; "
            "python-paillier has no nulls and no columns"
        )

    unit = _whole.common_unit(parts)
    places = (unit.denominator - 1).bit_length()
    if unit.denominator != 2**places:
        if not rounded:
            raise _errors.CapacityError(
                "python-paillier scales by powers of 16, which cannot hold this number's scale "
                "exactly; export it in whole units, as in number * 100, or pass rounded=True"
            )
        places += _ROUNDED_BITS
    exponent = -places // 4
    step: _Fraction = _Fraction(16) ** exponent
    factor = round(unit / step) * step / unit
    total = context.total([p._replace(unit=p.unit * factor) for p in parts], step, fresh=True)
    return _json.dumps({"v": str(_Decimal(total.residue)), "e": exponent})
