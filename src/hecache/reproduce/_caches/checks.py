"""Whether what a cache encrypted decrypts to its values."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

import hecache as he

# A tenth of a unit in the third place, which is the finest of any data set.
TOLERANCE = 1e-4
# Its rounding, of at most 2^-15, is well within the tolerance.
FRACTION_BITS = 14


def agree(found: Any, expected: Any) -> bool:
    """Whether decryptions are the values, to their last decimal place."""
    found, expected = np.asarray(found, float), np.asarray(expected, float)
    return found.shape == expected.shape and bool(np.all(abs(found - expected) <= TOLERANCE))


def decrypts_to(key: he.SecretKey, numbers: Sequence[Any], values: Sequence[float]) -> bool:
    found = [key.decrypt(number) for number in numbers]
    return found == list(values) if key._key.is_exact else agree(found, values)
