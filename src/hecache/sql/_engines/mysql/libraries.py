"""The libraries of loadable functions that the package ships, and their files in a plugin_dir."""

from __future__ import annotations

import hashlib
import os
import re
import tempfile
from dataclasses import dataclass
from pathlib import Path

from hecache import _core

# An editable install keeps compiled files apart from the Python ones.
PACKAGE = Path(_core.__file__).parent


@dataclass(frozen=True)
class Library:
    stem: str
    title: str
    scalars: tuple[str, ...]
    aggregates: tuple[str, ...] = ()

    @property
    def functions(self) -> tuple[str, ...]:
        return self.scalars + self.aggregates

    def read(self) -> bytes:
        return (PACKAGE / "sql" / f"{self.stem}.so").read_bytes()

    def file_name(self, content: bytes, server: str) -> str:
        """A name for this build on this server.

        A server never loads one name twice, so another build needs another name. Servers may share
        a plugin_dir, and one must not delete the file of another.
        """
        digest = hashlib.sha256(content + server.encode()).hexdigest()
        return f"{self.stem}-{digest[:16]}.so"

    def owns(self, file_name: str) -> bool:
        return re.fullmatch(rf"{self.stem}(-[0-9a-f]+)?\.so", file_name) is not None


EVALUATION = Library(
    "hecache_eval",
    "evaluation",
    scalars=("he_add", "he_multiply", "he_version"),
    aggregates=("he_sum", "he_weights", "he_weighted_sum", "he_group_weights", "he_group_sums"),
)
_METHODS = (
    "bgv",
    "ckks",
    "zero_pool",
    "rache",
    "astreche",
    "fstreche",
    "silca",
    "silcaz",
    "smuche",
)
ENCRYPTION = Library(
    "hecache_encrypt",
    "encryption",
    scalars=(*(f"he_encrypt_{name}" for name in _METHODS), "he_fill_cache", "he_clear_caches"),
)


def vendored() -> list[Path]:
    """The copies of GMP and OpenSSL in a repaired wheel. Their names already hold a hash."""
    return sorted((PACKAGE.parent / "hecache.libs").glob("*.so*"))


def place(target: Path, content: bytes) -> None:
    """Write a file whole or not at all. A server that has mapped an older one keeps that."""
    if target.exists() and target.read_bytes() == content:
        return
    handle, draft = tempfile.mkstemp(dir=target.parent, prefix=".hecache-")
    try:
        with open(handle, "wb") as file:
            file.write(content)
            file.flush()
            # The server usually runs as another user.
            os.fchmod(handle, 0o755)
            os.fsync(handle)
        os.replace(draft, target)
    finally:
        Path(draft).unlink(missing_ok=True)


def discard(folder: Path, names: set[str]) -> None:
    """Delete libraries, and with the last of them what they were linked to."""
    for name in names:
        (folder / name).unlink(missing_ok=True)
    if not any(folder.glob("hecache_*.so")):
        for library in vendored():
            (folder / library.name).unlink(missing_ok=True)
