"""The key that is used when none is given."""

from __future__ import annotations

import contextlib
import errno
import os
import sys
from pathlib import Path

from hecache._base.disk import sync_folder
from hecache._keys.keys import EvaluationKey, PublicKey, SecretKey, load_key
from hecache._keys.schemes import keygen
from hecache.errors import WrongKeyError

# The last key read, with the state of its file at the time.
_loaded: tuple[object, PublicKey | SecretKey] | None = None


def _config_path() -> Path:
    folder = Path(os.environ.get("XDG_CONFIG_HOME", ""))
    return (folder if folder.is_absolute() else Path.home() / ".config") / "hecache" / "default.key"


def default_key(*, create: bool) -> PublicKey | SecretKey:
    """The key in HECACHE_KEY's file, or else in the config folder.

    Only the latter is ever created: a mistyped HECACHE_KEY must not become a second key.
    """
    global _loaded
    named = os.environ.get("HECACHE_KEY")
    path = Path(named).expanduser() if named else _config_path()
    if not path.exists():
        if named:
            reason = "HECACHE_KEY names no file; correct it, or run he.keygen().save(path)"
            raise FileNotFoundError(errno.ENOENT, reason, str(path))
        if not create:
            reason = "there is no default key; pass the key that encrypted the data, or set"
            raise FileNotFoundError(errno.ENOENT, f"{reason} HECACHE_KEY", str(path))
        _create(path)

    status = path.stat()
    state = (path, status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns)
    loaded = _loaded
    if loaded is None or loaded[0] != state:
        try:
            key = load_key(path)
        except WrongKeyError:
            raise WrongKeyError(
                f"the default key {str(path)!r} is locked; open it with "
                "he.load_key(path, passphrase=...), and pass that key"
            ) from None
        if isinstance(key, EvaluationKey):
            raise WrongKeyError(
                f"the default key {str(path)!r} is an evaluation key, which can neither encrypt "
                "nor decrypt; set HECACHE_KEY to the file of the public or the secret key"
            )
        if not isinstance(key, PublicKey | SecretKey):
            raise WrongKeyError(
                f"the default key {str(path)!r} is one party's share of a key; set HECACHE_KEY to "
                "the file of the public key"
            )
        loaded = _loaded = (state, key)
    return loaded[1]


def _create(path: Path) -> None:
    path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    # A power cut must not take a new folder away, and the key with it.
    for folder in path.parent.parents:
        sync_folder(folder)
    # If another process wins the race, both use its key.
    with contextlib.suppress(FileExistsError):
        keygen().save(path)
        print(
            f"hecache made a secret key in {path}. Back it up: nothing else can decrypt your data.",
            file=sys.stderr,
        )
