"""The errors and warnings of hecache. Plain misuse raises TypeError or ValueError instead."""

__all__ = ["CapacityError", "CorruptDataError", "Error", "InsecureSchemeWarning", "WrongKeyError"]


class Error(Exception):
    """The base of hecache's errors.

    It is raised itself for data from a newer release, for a database's errors, and for a refusal
    where pandas would drop a TypeError.
    """


class WrongKeyError(Error):
    """The key or passphrase does not open this data, or data under two keys was mixed."""


class CorruptDataError(Error):
    """Stored bytes are damaged, truncated or not hecache's."""


class CapacityError(Error, ValueError):
    """A value or a result cannot be represented exactly, or would not fit in memory."""


class _OutOfMemoryError(CapacityError, MemoryError):
    """The system refused an allocation. Either base catches it."""

    def __init__(
        self,
        message: str = "there is not enough memory for this work; do it in batches of rows, or "
        "raise the limit on the process's memory",
    ) -> None:
        super().__init__(message)


class InsecureSchemeWarning(UserWarning):
    """A scheme or an option is in use that leaks more than the defaults do."""
