"""Values as the bytes that are hidden or tokenized, and back. A tag comes first:

    T        UTF-8 text                       B     bytes
    ?        a boolean, one byte              i, u  a signed or an unsigned integer, 8 bytes
    e, f, d  a float of 2, 4 or 8 bytes       I, D  any integer or decimal, as ASCII
    a        a date                           n     a timestamp with no zone
    z        an instant, in UTC               t, p  a time of day, a duration

The last five hold 8 bytes of seconds, from 1970 or midnight, and 4 of nanoseconds. An instant that
was an object may add the name of its zone. Numbers are little-endian.

Tokens take the canonical form, in which equal values have equal bytes. A number is `i` if it can
be, and otherwise `D` with no trailing zeros. A float that is not whole counts as its shortest
decimal. A date is `n`, and an instant has no zone.
"""

from __future__ import annotations

import datetime as dt
import decimal
import struct
from decimal import Decimal
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from hecache._column.strings import Strings
from hecache._pandas.label_types import kind_of_arrow, kind_of_class, unsupported
from hecache.errors import CorruptDataError

_NUMBERS = {b"?": "?", b"i": "<i8", b"u": "<u8", b"e": "<f2", b"f": "<f4", b"d": "<f8"}
_FLOAT_TAGS = {2: b"e", 4: b"f", 8: b"d"}
_TIME_TAGS = (b"a", b"n", b"z", b"t", b"p")
_TIME = np.dtype([("seconds", "<i8"), ("nanoseconds", "<u4")])
_PER_SECOND = {"s": 1, "ms": 10**3, "us": 10**6, "ns": 10**9}
_EPOCH = dt.datetime(1970, 1, 1)
_EXACT = decimal.Context(prec=decimal.MAX_PREC, Emax=decimal.MAX_EMAX, Emin=decimal.MIN_EMIN)


def to_strings(array: Any) -> Strings:
    """A large_binary array, whose nulls the caller keeps apart."""
    _, offsets, data = array.buffers()
    ends = np.frombuffer(offsets or bytes(8), np.int64, len(array) + 1, 8 * array.offset)
    own = np.frombuffer(data or b"", np.uint8)[ends[0] : ends[-1]]
    return Strings(own, ends - ends[0] if ends[0] else ends)


def from_strings(strings: Strings) -> Any:
    buffers = [pa.py_buffer(np.ascontiguousarray(each)) for each in (strings.offsets, strings.data)]
    return pa.Array.from_buffers(pa.large_binary(), len(strings), [None, *buffers])


def _tagged(tag: bytes, array: Any) -> Any:
    return pc.binary_replace_slice(array.cast(pa.large_binary()), 0, 0, tag)


def _records(tag: bytes, values: Any) -> Any:
    records = np.empty(len(values), [("tag", "S1"), ("value", values.dtype)])
    records["tag"], records["value"] = tag, values
    return from_strings(
        Strings(records.view(np.uint8), np.arange(len(values) + 1) * records.itemsize)
    )


def _encode_times(array: Any, kind: str, canonical: bool) -> Any:
    own = array.type
    ticks = array.view(pa.int32() if own.bit_width == 32 else pa.int64()).to_numpy()
    times = np.zeros(len(array), _TIME)
    if kind == "date":
        days = ticks.astype(np.int64) if own.bit_width == 32 else ticks // 86_400_000
        times["seconds"] = days * 86_400
        return _records(b"n" if canonical else b"a", times)
    times["seconds"], rest = np.divmod(ticks, _PER_SECOND[own.unit])
    times["nanoseconds"] = rest * (10**9 // _PER_SECOND[own.unit])
    if kind == "datetime":
        return _records(b"z" if own.tz else b"n", times)
    return _records(b"t" if kind == "time" else b"p", times)


def _canonical_numbers(values: Any) -> Any:
    if values.dtype.kind == "f":
        wide = values.astype(np.float64, copy=False)
        whole = (np.abs(wide) < 2.0**63) & (wide == np.floor(wide))
    else:
        whole = values.astype(np.int64) >= 0 if values.dtype.kind == "u" else np.True_
    if whole.all():
        return _records(b"i", values.astype("<i8"))
    return encode_objects(values, canonical=True)


def encode(array: Any, *, canonical: bool) -> Any:
    """An Arrow array that has no nulls and no dictionary, as a large_binary one."""
    kind = kind_of_arrow(array.type)
    if kind in ("text", "bytes"):
        return _tagged(b"T" if kind == "text" else b"B", array)
    if kind == "decimal":
        text = array.cast(pa.large_string())
        if canonical:
            return encode_objects(map(Decimal, text.to_pylist()), canonical=True)
        return _tagged(b"D", text)
    if kind not in ("bool", "int", "float"):
        return _encode_times(array, kind, canonical)
    values = array.to_numpy(zero_copy_only=False)
    if canonical:
        return _canonical_numbers(values)
    if kind == "int":
        tag = b"u" if values.dtype == np.uint64 else b"i"
    else:
        tag = b"?" if kind == "bool" else _FLOAT_TAGS[values.itemsize]
    return _records(tag, values.astype(_NUMBERS[tag], copy=False))


def _encode_number(value: Any, kind: str, canonical: bool) -> bytes:
    if kind == "bool" and not canonical:
        return b"?" + bytes([bool(value)])
    if kind == "float" and not canonical:
        tag = _FLOAT_TAGS[getattr(value, "itemsize", 8)]
        return tag + np.array(value, _NUMBERS[tag]).tobytes()
    if kind == "decimal" and not canonical:
        return b"D" + str(value).encode()
    if kind == "float" and not float(value).is_integer():
        # Unlike str, this does not depend on NumPy's print options.
        number = Decimal(np.format_float_scientific(value, unique=True))
    else:
        number = Decimal(value if kind == "decimal" else int(value))
    if number.is_finite() and -(2**63) <= number < 2**63 and (whole := int(number)) == number:
        return b"i" + struct.pack("<q", whole)
    if canonical:
        return b"D" + _EXACT.to_sci_string(_EXACT.normalize(number)).encode()
    return b"I" + str(number).encode()


def _encode_time(value: Any, kind: str, canonical: bool) -> bytes:
    if isinstance(value, np.generic):
        value = pd.Timedelta(value) if kind == "duration" else pd.Timestamp(value)
    zone = b""
    if kind == "duration":
        tag, span = b"p", value
    elif kind == "date":
        tag, span = b"n" if canonical else b"a", value - _EPOCH.date()
    elif kind == "time":
        if value.tzinfo is not None:
            raise unsupported("a time of day with a zone")
        tag, span = b"t", dt.datetime.combine(_EPOCH, value) - _EPOCH
    elif value.utcoffset() is None:
        tag, span = b"n", value - _EPOCH
    else:
        tag, span = b"z", value - _EPOCH.replace(tzinfo=dt.timezone.utc)
        zone = b"" if canonical else pa.timestamp("s", value.tzinfo).tz.encode()
    nanoseconds = span.microseconds * 1000 + getattr(span, "nanoseconds", 0)
    return tag + struct.pack("<qI", span.days * 86_400 + span.seconds, nanoseconds) + zone


def encode_object(value: Any, *, canonical: bool) -> bytes:
    own: type = type(value)
    kind = kind_of_class(own)
    if kind == "text":
        return b"T" + str.encode(value, errors="surrogatepass")
    if kind == "bytes":
        return b"B" + bytes(value)
    if kind in ("bool", "int", "float", "decimal"):
        return _encode_number(value, kind, canonical)
    if isinstance(value, pd.Timestamp | pd.Timedelta) and (canonical or kind == "duration"):
        # These reach years that Python's own types do not.
        return bytes(_encode_times(pa.array(pd.Series([value])), kind, canonical)[0].as_py())
    return _encode_time(value, kind, canonical)


def encode_objects(values: Any, *, canonical: bool) -> Any:
    encoded = [encode_object(value, canonical=canonical) for value in values]
    return pa.array(encoded, pa.large_binary())


def _unreadable() -> CorruptDataError:
    # Anyone who has the public key can write a hidden value, so its bytes may be anything.
    return CorruptDataError(
        "a decrypted value is in no form that this release writes; upgrade hecache, or have the "
        "column written again"
    )


def _decode_times(tag: bytes, times: Any) -> Any:
    """In the coarsest unit that is exact."""
    seconds, nanoseconds = times["seconds"], times["nanoseconds"]
    unit, rate = next(
        (u, r) for u, r in _PER_SECOND.items() if not (nanoseconds % (10**9 // r)).any()
    )
    ticks = seconds * rate + nanoseconds // (10**9 // rate)
    if (ticks // rate != seconds).any():
        return None
    if tag == b"t":
        return pa.array(ticks * (10**9 // rate)).view(pa.time64("ns"))
    own = pa.duration(unit) if tag == b"p" else pa.timestamp(unit, "UTC" if tag == b"z" else None)
    result = pa.array(ticks).view(own)
    return result.cast(pa.date32()) if tag == b"a" else result


def decode(strings: Strings) -> Any:
    """An Arrow array, or None if the values are too unlike for one. Decimals stay text."""
    sizes = np.diff(strings.offsets)
    if not sizes.all():
        raise _unreadable()
    tags = strings.data[strings.offsets[:-1]]
    if not len(tags) or (tags != tags[0]).any():
        return None
    tag = bytes(tags[:1])
    if tag in (b"T", b"B", b"D"):
        own = pc.binary_replace_slice(from_strings(strings), 0, 1, b"")
        try:
            return own if tag == b"B" else own.cast(pa.large_string())
        except pa.ArrowInvalid:
            return None
    if tag not in _NUMBERS and tag not in _TIME_TAGS:
        return None
    layout = np.dtype([("tag", "S1"), ("value", _NUMBERS.get(tag, _TIME))])
    if (sizes != layout.itemsize).any():
        return None
    values = strings.data[strings.offsets[0] : strings.offsets[-1]].view(layout)["value"].copy()
    return pa.array(values) if tag in _NUMBERS else _decode_times(tag, values)


def _decode_time(tag: bytes, data: bytes) -> Any:
    seconds, nanoseconds = struct.unpack("<qI", data[:12])
    span = dt.timedelta(seconds=seconds, microseconds=nanoseconds // 1000)
    if tag == b"t":
        return (_EPOCH + span).time()
    if tag == b"a":
        return (_EPOCH + span).date()
    value: Any = span if tag == b"p" else _EPOCH + span
    if nanoseconds % 1000:
        value = (pd.Timedelta if tag == b"p" else pd.Timestamp)(seconds * 10**9 + nanoseconds)
    if tag != b"z":
        return value
    zone = pa.scalar(0, pa.timestamp("s", data[12:].decode() or "UTC")).as_py().tzinfo
    return value.replace(tzinfo=dt.timezone.utc).astimezone(zone)


def decode_object(encoded: bytes) -> Any:
    tag, data = encoded[:1], encoded[1:]
    try:
        if tag == b"T":
            return data.decode(errors="surrogatepass")
        if tag == b"B":
            return data
        if tag in (b"D", b"I"):
            number = Decimal(data.decode())
            return number if tag == b"D" else int(number)
        if tag in _TIME_TAGS:
            return _decode_time(tag, data)
        (value,) = np.frombuffer(data, _NUMBERS[tag])
    except (KeyError, ValueError, ArithmeticError, struct.error):
        raise _unreadable() from None
    return value if tag in (b"e", b"f") else value.item()
