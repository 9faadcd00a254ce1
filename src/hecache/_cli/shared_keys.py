"""`hecache threshold`: a ceremony and a decryption, through files."""

from __future__ import annotations

import contextlib
import re
import secrets
from collections.abc import Iterator
from pathlib import Path

import pandas as pd

from hecache._base.disk import atomic_file, sync_folder
from hecache._cli import console, decryption, key_files
from hecache._files import targets
from hecache._files.stored import Stored
from hecache._keys.keys import key_kind, load_key
from hecache.errors import Error, WrongKeyError
from hecache.threshold import Group, Party, Share
from hecache.threshold._answers import settled

# Above a decryption part of the largest answer, on the parameters that these commands use.
_MAX_MESSAGE_BYTES = 2**31


def _require_distinct(*paths: Path) -> None:
    if len({each.resolve() for each in paths}) < len(paths):
        raise ValueError(f"two of {', '.join(map(str, paths))} are one file; give each its own")


@contextlib.contextmanager
def _messages(paths: list[Path]) -> Iterator[list[bytes]]:
    """An error that knows only a message's position gains the name of its file."""
    for path in paths:
        if key_kind(path) or path.stat().st_size > _MAX_MESSAGE_BYTES or not path.is_file():
            raise ValueError(f"{path} is no party's message; list only the files that they sent")
    try:
        yield [path.read_bytes() for path in paths]
    except (Error, ValueError) as error:
        if found := re.match(r"message (\d+)", str(error)):
            raise type(error)(f"{paths[int(found[1]) - 1]}{str(error)[found.end() :]}") from None
        raise


def _write(path: Path, message: bytes, force: bool) -> None:
    with atomic_file(path, overwrite=force) as file:
        file.write(message)


def _resume(state: Path) -> tuple[Party, bytes | None]:
    is_locked = key_kind(state) == "locked"
    passphrase = key_files.ask_passphrase(state, new=False) if is_locked else None
    party = load_key(state, passphrase=passphrase)
    if not isinstance(party, Party):
        raise WrongKeyError(
            f"{state} is not the state of a ceremony; give --state the file that `hecache "
            "threshold hello` made"
        )
    return party, passphrase


def hello(
    name: str,
    parties: list[str],
    threshold: int | None,
    state: Path,
    target: Path,
    *,
    lock: bool,
    force: bool,
) -> None:
    party = Group(parties, threshold).join(name)
    _require_distinct(state, target)
    key_files.require_new(state)
    targets.check(target, [], force=force)
    party.save(state, passphrase=key_files.ask_passphrase(state, new=True) if lock else None)
    try:
        _write(target, party.hello(), force)
    except BaseException:
        state.unlink()
        raise
    console.say(f"wrote the hello of {name!r} to {target}; send it to all, and keep {state} secret")


def offer(hellos: list[Path], state: Path, target: Path, *, force: bool) -> None:
    targets.check(target, [state, *hellos], force=force)
    party, passphrase = _resume(state)
    with _messages(hellos) as messages:
        message = party.offer(messages)
    # The state first: once the offer is out, the party must never answer other hellos.
    own = state.resolve()
    draft = own.with_name(f".{secrets.token_hex(8)}.tmp")
    try:
        party.save(draft, passphrase=passphrase)
        draft.replace(own)
    finally:
        draft.unlink(missing_ok=True)
    sync_folder(own.parent)
    _write(target, message, force)
    console.say(f"wrote the offer of {party.name!r} to {target}; send it to all")


def finish(offers: list[Path], state: Path, share_path: Path, public: Path) -> None:
    _require_distinct(state, share_path, public)
    key_files.require_new(share_path)
    party, passphrase = _resume(state)
    with _messages(offers) as messages:
        share = party.finish(messages)
    # Parties that share a folder all write the same public key.
    is_written = key_kind(public) == "public" and load_key(public) == share.public
    if not is_written:
        key_files.require_new(public)
    share.save(share_path, passphrase=passphrase)
    try:
        if not is_written:
            share.public.save(public)
    except BaseException:
        share_path.unlink()
        raise
    state.resolve().unlink()
    console.say(
        f"wrote the share of {share.name!r} to {share_path}. Keep it secret, and back it up"
    )
    console.say(
        f"the public key is in {public}. Before anyone encrypts, check that every party has its "
        f"share, and this fingerprint: {share.public.fingerprint}"
    )


def _share(path: Path) -> Share:
    share = key_files.load_any(path)
    if not isinstance(share, Share):
        raise WrongKeyError(
            f"{path} is no share; give --share the file that `hecache threshold finish` made"
        )
    return share


def _answer(table: Stored) -> pd.DataFrame:
    if not table.encrypted:
        raise ValueError(f"{table.path} has no encrypted numbers; name the file of the answer")
    return pd.concat(list(table.batches("Reading")), ignore_index=True)


def inspect(path: Path, share_path: Path) -> None:
    table = Stored(path, console.progress)
    found = _share(share_path).inspect(_answer(table))
    print(found.rename(index=console.printable).to_string())


def part(
    path: Path,
    share_path: Path,
    among: list[str] | None,
    target: Path,
    allowed: dict[str, bool],
    *,
    force: bool,
) -> None:
    targets.check(target, [path, share_path], force=force)
    answer, share = _answer(Stored(path, console.progress)), _share(share_path)
    _write(target, share.decrypt_part(answer, among, **allowed), force)
    console.say(
        f"wrote the part of {share.name!r} to {target}; send it only to who may read {path}"
    )


def combine(
    path: Path, parts: list[Path], target: Path | None, places: int | None, *, force: bool
) -> None:
    if target:
        targets.check(target, [path, *parts], force=force)
        targets.require_plain(target)
    table = Stored(path, console.progress)
    own = settled(_answer(table))
    with _messages(parts) as messages:
        key = own.key(messages)
    decryption.write(lambda _: [own.answer], target, key, places, force=force, types=table.types)
