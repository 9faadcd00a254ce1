"""Frequency analysis of a stored column of labels."""

from __future__ import annotations

import pickle

import numpy as np
import pandas as pd

import hecache as he
from hecache._column import hidden, tokens

# Percent of people in the United States, commonest first, from
# http://www.mbc.org/About-Blood/About-Blood-Overview/Blood-Types
_BLOOD_TYPES = {"O+": 38, "A+": 34, "B+": 9, "O-": 7, "A-": 6, "AB+": 3, "B-": 2, "AB-": 1}


def patients(count: int) -> pd.Series:
    """The blood types of a random sample of that population."""
    shares = np.array(list(_BLOOD_TYPES.values())) / 100
    return pd.Series(np.random.default_rng(0).choice(list(_BLOOD_TYPES), count, p=shares).tolist())


def _ciphertexts(stored: bytes) -> list[bytes]:
    """Each row's bytes, read with no key."""
    column = pickle.loads(stored)._column
    if isinstance(column, tokens.TokenColumn):
        return column.tokens.take(column.codes).tolist()
    # A hidden row starts with its number, which would make it distinct whatever the cipher did.
    return [row[4:] for row in hidden.split(column)[2].tolist()]


def _guesses(seen: pd.Series) -> pd.Series:
    """Matches the commonest ciphertext to the commonest type, and so on, among those that repeat.

    Any other row gets the commonest type, which is the best guess without the data.
    """
    counts = seen.value_counts()
    matches = dict(zip(counts.index[counts > 1], _BLOOD_TYPES, strict=False))
    commonest = next(iter(_BLOOD_TYPES))
    return seen.map(lambda each: matches.get(each, commonest))


def observe(types: pd.Series, tokenized: bool) -> pd.DataFrame:
    """For each row its true type, what the server sees of it, and the server's guess."""
    how = {"tokenize" if tokenized else "hide": ["type"]}
    table = types.to_frame("type").he.encrypt(he.keygen(), **how)
    rows = _ciphertexts(pickle.dumps(table["type"].array))
    seen = pd.Series(pd.factorize(np.array(rows, object))[0])
    sizes = [len(row) for row in rows]
    return pd.DataFrame(
        {"type": types, "ciphertext": seen, "bytes": sizes, "guess": _guesses(seen)}
    )
