"""`hecache rekey`."""

from __future__ import annotations

import os
import re
from pathlib import Path

from hecache._cli import console, key_files
from hecache._files import targets
from hecache._files.grid import counted
from hecache._keys.keys import PublicKey, SecretKey, key_kind
from hecache._parquet.rekey import Rekeying


def run(places: list[str], target: Path | None, old_path: Path | None, new_path: Path) -> None:
    urls = [place for place in places if re.match(r"[\w+]+://", place)]
    if target:
        if urls or len(places) > 1:
            raise ValueError("-o takes the copy of one file or folder; leave it out, or name one")
        if os.path.lexists(target):
            raise FileExistsError(f"{target} exists; give -o another name")
        targets.check(target, [], force=False)
        targets.require_parquet(target)
    paths = [Path(place) for place in places if place not in urls]
    if keys := [path for path in paths if key_kind(path)]:
        raise ValueError(f"{keys[0]} is a key file; give keys to --key and --new-key")
    old, new = key_files.load_secret(old_path), key_files.load_new(new_path)
    if old.id == new.id:
        raise ValueError(f"both keys are {old.id:.8}; make a new one with `hecache keygen`")
    if urls and not isinstance(new, SecretKey):
        raise ValueError("a database's new key signs its tables; give --new-key the secret key")
    # A wrong name or key in the last table shows before the first is changed.
    for path in paths[1:]:
        Rekeying(path, old._key, new._key)
    for path in paths:
        _table(path, target, old, new)
    for url in urls:
        _database(url, old, new)


def _table(path: Path, target: Path | None, old: SecretKey, new: PublicKey | SecretKey) -> None:
    job = Rekeying(path, old._key, new._key)
    with console.progress(f"Changing the key of {path.name}", job.rows) as advance:
        if target:
            job.copy_to(target, advance)
        else:
            job.replace(advance)
    if job.is_done and not target:
        console.say(f"{path} has nothing under key {old.id:.8}, and stays as it is")
    else:
        console.say(f"wrote {counted(job.rows, 'row')} to {target or path}, under key {new.id:.8}")


def _database(url: str, old: SecretKey, new: PublicKey | SecretKey) -> None:
    from hecache.sql import connect
    from hecache.sql._engines.url import SQLiteURL, parse_url

    # Connecting would make an empty database of a mistyped name.
    if isinstance(parsed := parse_url(url), SQLiteURL) and parsed.path:
        os.stat(parsed.path)
    assert isinstance(new, SecretKey)
    with connect(url, old) as database:
        database.rekey(new)
    # The URL may hold a password.
    console.say(f"the database's tables that were under key {old.id:.8} are under key {new.id:.8}")
