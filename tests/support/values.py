"""The bytes of he.dumps, taken apart and put together by docs/formats/values.md alone."""

import json

import numpy as np
import pandas as pd

from tests.support.specification import sealed

ARRAY = np.array([[0.25, -1.5, np.nan], [3.0, 0.1, 7.0]])
TABLE = pd.DataFrame(
    {"pay": [10, 25, 7], "name": ["ann", "bo", None], "dept": ["a", "b", "a"], "age": [3, 4, 5]}
)


def sample(key):
    """A value with each kind of part but a key."""
    table = TABLE.he.encrypt(key, columns=["pay"], hide=["name"], tokenize=["dept"])
    return {
        "tensor": key.encrypt(ARRAY),
        "rest": [table.pay.sum(), (table, table.pay), None, True, -(2**70), 0.1, "é"],
    }


def assert_sample(value, key):
    np.testing.assert_array_equal(key.decrypt(value["tensor"]), ARRAY)
    total, (table, series), *plain = value["rest"]
    assert key.decrypt(total) == 42 and plain == [None, True, -(2**70), 0.1, "é"]
    assert key.decrypt(series).to_dict() == TABLE.pay.to_dict() and series.name == "pay"
    assert key.decrypt(table).fillna("").to_dict() == TABLE.fillna("").to_dict()


def split(data):
    parts = []
    while data:
        size = 52 + int.from_bytes(data[28:36], "little")
        parts.append(data[:size])
        data = data[size:]
    return parts


def with_part(data, number, part):
    """With another envelope in this place, and its checksum in the index."""
    *parts, index = split(data)
    if number == -1:
        return b"".join([*parts, part])
    old, parts[number] = parts[number], part
    body = index[36:-16].replace(old[-16:].hex().encode(), part[-16:].hex().encode())
    return b"".join([*parts, sealed(index, body)])


def with_index(data, change):
    index = split(data)[-1]
    return with_part(
        data, -1, sealed(index, json.dumps(change(json.loads(index[36:-16]))).encode())
    )
