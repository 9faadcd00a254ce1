"""Guards on encrypted numbers that pandas holds as objects, where no array can refuse for them."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any, NoReturn

from hecache._column.number import EncryptedNumber, refuse
from hecache._pandas import callers


def _refuse_text() -> NoReturn:
    raise TypeError(
        "text and cells cannot hold encrypted values, so they would be lost; save the table with "
        ".he.to_parquet(path), or decrypt it first"
    )


def refuse_if_text() -> None:
    if callers.called_from(callers.TEXT_FILES):
        _refuse_text()


class NotJson(set[None]):
    """Stops pandas' JSON writer.

    That C code drops an error from any of its hooks, or crashes on it. It passes one on only while
    it steps through a container.
    """

    def __iter__(self) -> Iterator[None]:
        return iter(_refuse_text, None)


def _as_text(number: EncryptedNumber) -> str:
    refuse_if_text()
    if callers.entered_from(callers.DASK_TEXT):
        raise TypeError(
            "Dask would turn these encrypted objects into text, and lose them; cast the column "
            'first, as with astype("encrypted[float64]")'
        )
    return "<encrypted; text does not keep the value>"


def _hash(number: EncryptedNumber) -> NoReturn:
    if callers.called_from(callers.HASH_TABLES):
        callers.warn(
            "this result is wrong: pandas takes encrypted values in a column of objects to differ "
            "from all others; decrypt first, with .he.decrypt(key)",
            RuntimeWarning,
        )
    refuse("hashing an encrypted value")


_HOOKS: dict[str, Any] = {
    "__str__": _as_text,
    "__hash__": _hash,
    "toDict": lambda number: {"": NotJson()},
}
for _name, _hook in _HOOKS.items():
    setattr(EncryptedNumber, _name, _hook)
