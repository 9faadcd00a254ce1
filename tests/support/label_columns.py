"""Hidden columns and columns of tokens, made from lists of bytes in which None is a null."""

import numpy as np

from hecache import _core
from hecache._base.job import Job
from hecache._column import hidden, tokens
from hecache._column.strings import Strings


def key_file(key):
    return bytes(_core.write_key(key._key, None))


def hide(values, key, note=b"N"):
    nulls = np.array([value is None for value in values], bool)
    with Job("Hiding") as job:
        rows = Strings.of(value or b"" for value in values)
        return hidden.hide(rows, nulls, "bytes[object]", note, key._key, job)


def tokenize(values, key, note=b"N", domain="dept"):
    places = {each: i for i, each in enumerate(dict.fromkeys(v for v in values if v is not None))}
    codes = np.array([places.get(value, -1) for value in values], np.int64)
    with Job("Tokenizing") as job:
        distinct = Strings.of(places)
        return tokens.tokenize(distinct, codes, "bytes[object]", domain, note, key._key, job)


def module_of(column):
    return hidden if isinstance(column, hidden.HiddenColumn) else tokens


def to_bytes(column):
    return module_of(column).to_bytes(column)


def notes_and_values(column, key):
    with Job("Decrypting") as job:
        values, notes = module_of(column).reveal(column, key._key, job)
    listed = values.tolist()
    places = range(len(column)) if module_of(column) is hidden else column.codes
    nulls = column.null_mask()
    return notes, [None if null else listed[at] for at, null in zip(places, nulls, strict=True)]


def reveal(column, key):
    return notes_and_values(column, key)[1]
