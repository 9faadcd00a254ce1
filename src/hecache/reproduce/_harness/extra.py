"""The packages of the extra `hecache[reproduce]`."""

from collections.abc import Iterator
from contextlib import contextmanager

from hecache._base import extras


def missing(package: str) -> ImportError:
    return ImportError(f"hecache.reproduce needs {package}; {extras.remedy('reproduce')}")


@contextmanager
def importing(package: str) -> Iterator[None]:
    """Name the extra if the imports inside do not find `package`."""
    try:
        yield
    except ModuleNotFoundError as problem:
        if (problem.name or "").partition(".")[0] != package:
            raise
        raise missing(package) from None
