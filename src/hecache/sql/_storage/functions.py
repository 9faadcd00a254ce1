"""The errors that hecache's SQL functions raise inside a database."""

from __future__ import annotations

import re

from hecache.errors import CapacityError, CorruptDataError, Error, WrongKeyError

ERRORS: dict[str, type[Exception]] = {
    each.__name__: each
    for each in (WrongKeyError, CorruptDataError, CapacityError, Error, ValueError, MemoryError)
}
_MESSAGE = re.compile(rf"hecache: ({'|'.join(ERRORS)}): (he_\w+: .*)", re.DOTALL)


def translate(message: str) -> Exception | None:
    """The exception that a server's error text stands for, if a loadable function raised it."""
    match = _MESSAGE.search(message)
    return ERRORS[match[1]](match[2]) if match else None
