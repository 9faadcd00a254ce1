"""Making and opening key files. A passphrase comes from the environment or from a prompt."""

from __future__ import annotations

import getpass
import os
import sys
from pathlib import Path

import hecache as he
from hecache._cli import console
from hecache._keys import default_key
from hecache._keys.keys import EvaluationKey, PublicKey, SecretKey, key_kind, load_key
from hecache.errors import WrongKeyError

_VARIABLE = "HECACHE_PASSPHRASE"


def ask_passphrase(path: Path, *, new: bool, variable: str = _VARIABLE) -> bytes:
    if given := os.environ.get(variable):
        return os.fsencode(given)
    if not (sys.stdin and sys.stdin.isatty()):
        raise ValueError(f"{path} needs a passphrase; set {variable}, or run this on a terminal")
    typed = getpass.getpass(f"{'New passphrase' if new else 'Passphrase'} for {path}: ")
    if not typed:
        raise ValueError("the passphrase is empty; run the command again, and type one")
    if new and getpass.getpass("The same again: ") != typed:
        raise ValueError("the two passphrases differ, so no key was made; try again")
    return typed.encode()


def load(path: Path | None, *, create: bool = False) -> PublicKey | SecretKey:
    """With no path, the library's default key, which `create` allows to be made."""
    if path is None:
        path = Path(os.environ.get("HECACHE_KEY") or default_key._config_path()).expanduser()
        if not path.exists():
            return default_key.default_key(create=create)
    return _public_or_secret(path, "--key", _VARIABLE)


def _public_or_secret(path: Path, flag: str, variable: str) -> PublicKey | SecretKey:
    key = load_any(path, variable)
    if isinstance(key, EvaluationKey):
        raise WrongKeyError(
            f"{path} is an evaluation key, which can neither encrypt nor decrypt; give {flag} the "
            "public or the secret key"
        )
    if not isinstance(key, PublicKey | SecretKey):
        raise WrongKeyError(
            f"{path} is one party's share of a key; encrypt with the public key, and decrypt with "
            "`hecache threshold part` and `hecache threshold combine`"
        )
    return key


def load_any(path: Path, variable: str = _VARIABLE) -> object:
    # A pipe can be read only once, so there is no looking at its kind first.
    is_locked = key_kind(path) == "locked" or (not path.is_file() and os.environ.get(variable))
    passphrase = ask_passphrase(path, new=False, variable=variable) if is_locked else None
    try:
        return load_key(path, passphrase=passphrase)
    except WrongKeyError:
        if is_locked:
            raise
        raise WrongKeyError(f"the key in {path} is locked; set {variable}") from None


def load_new(path: Path) -> PublicKey | SecretKey:
    """The second key of `hecache rekey`, whose passphrase is its own."""
    return _public_or_secret(path, "--new-key", "HECACHE_NEW_PASSPHRASE")


def load_secret(path: Path | None) -> SecretKey:
    key = load(path)
    if not isinstance(key, SecretKey):
        raise WrongKeyError(
            f"{path or 'the default key'} is a public key, which cannot decrypt; give --key the "
            "secret key"
        )
    return key


def require_new(*paths: Path) -> None:
    for path in paths:
        if os.path.lexists(path):
            raise FileExistsError(
                f"{path} exists, and no key file is ever replaced, since data under a lost key is "
                "lost too; choose another name, or move that file away"
            )


def make(path: Path, scheme: str, *, lock: bool) -> None:
    if path.suffix.lower() == ".pub" or not path.name:
        raise ValueError(f"{path} cannot name a secret key; give a name such as owner.key")
    public = path.with_suffix(".pub") if path.suffix == ".key" else Path(f"{path}.pub")
    require_new(path, public)
    passphrase = ask_passphrase(path, new=True) if lock else None
    name = next(each for each in he.__all__ if each.lower() == scheme)
    key = getattr(he, name)().keygen()
    # The secret first: after a kill, a public key alone would encrypt what nobody can decrypt.
    key.save(path, passphrase=passphrase)
    try:
        key.public.save(public)
    except BaseException:
        path.unlink()
        raise
    console.say(
        f"wrote the secret key {key.id:.8} to {path}, {'locked' if lock else 'with no passphrase'}."
        " Back it up: nothing else can decrypt your data"
    )
    use = "cannot encrypt under this scheme" if "FAHE" in name else "encrypts and cannot decrypt"
    console.say(f"wrote the public key to {public}. It {use}")
