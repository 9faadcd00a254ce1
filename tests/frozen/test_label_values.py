"""The bytes inside hidden values and tokens, which stored tokens must go on matching."""

import datetime as dt
import struct
from decimal import Decimal

import numpy as np
import pandas as pd
import pytest

from tests.support import label_specification as specification
from tests.support.label_columns import key_file, to_bytes


def whole(number):
    return b"i" + struct.pack("<q", number)


def moment(tag, seconds, nanoseconds=0):
    return tag + struct.pack("<qI", seconds, nanoseconds)


# The value, its dtype, what is hidden, and what is tokenized if that differs.
FORMS = [
    ("é\ud800", object, b"T\xc3\xa9\xed\xa0\x80", None),
    (b"\0", object, b"B\0", None),
    (True, bool, b"?\1", whole(1)),
    (-2, "int8", whole(-2), None),
    (2**63, "uint64", b"u" + struct.pack("<Q", 2**63), b"D9223372036854775808"),
    (10**20, object, b"I100000000000000000000", b"D1E+20"),
    (3.0, "float64", b"d" + struct.pack("<d", 3), whole(3)),
    (0.1, "float32", b"f" + struct.pack("<f", 0.1), b"D0.1"),
    (Decimal("1.50"), object, b"D1.50", b"D1.5"),
    (dt.date(1970, 1, 2), object, moment(b"a", 86_400), moment(b"n", 86_400)),
    (np.datetime64(-1, "ns"), "datetime64[ns]", moment(b"n", -1, 10**9 - 1), None),
    (pd.Timestamp(5, unit="s", tz="Asia/Tokyo"), None, moment(b"z", 5), None),
    (dt.time(0, 1, 0, 2), object, moment(b"t", 60, 2000), None),
    (dt.timedelta(days=-1), None, moment(b"p", -86_400), None),
]


def stored(series, key, **how):
    read = specification.read_hidden if "hide" in how else specification.read_tokens
    return read(to_bytes(series.he.encrypt(key, **how).array._column), key_file(key))[-2:]


@pytest.mark.parametrize(("value", "dtype", "hidden", "canonical"), FORMS, ids=range(len(FORMS)))
def test_values(key, value, dtype, hidden, canonical):
    series = pd.Series([value], dtype=dtype)
    assert stored(series, key, hide=True) == ([b""], [hidden])
    assert stored(series, key, tokenize="x") == ([b""], [canonical or hidden])


def test_notes(key):
    assert stored(pd.Series(["a", None], dtype=object), key, hide=True) == ([b"N"], [b"Ta", None])
    ordered = pd.Series(pd.Categorical(["a"], ["bc", "a"], ordered=True))
    note = b"O" + struct.pack("<3q", 2, 3, 5) + b"TbcTa"
    assert stored(ordered, key, tokenize="x") == ([note], [b"Ta"])
