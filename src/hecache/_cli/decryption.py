"""`hecache decrypt`."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

import pandas as pd

from hecache._cli import console, key_files
from hecache._files import targets
from hecache._files.decrypted import Decrypted
from hecache._files.grid import counted
from hecache._files.stored import Stored
from hecache._keys.keys import SecretKey


def run(
    path: Path,
    target: Path | None,
    key_path: Path | None,
    places: int | None,
    *,
    force: bool,
    keep_types: bool,
) -> None:
    if target:
        targets.check(target, [path], force=force)
        targets.require_plain(target)
    table = Stored(path, console.progress)
    needs_key = bool(table.encrypted or table.labels)
    if not needs_key:
        console.warn(f"{path} has no encrypted column")
    key = key_files.load_secret(key_path) if needs_key else None
    write(table.batches, target, key, places, force=force, types=table.types, keep_types=keep_types)


def write(
    batches: Callable[[str], Iterable[pd.DataFrame]],
    target: Path | None,
    key: SecretKey | None,
    places: int | None,
    *,
    force: bool,
    types: dict[str, Any] | None = None,
    keep_types: bool = False,
) -> None:
    typed = target is not None and target.suffix.lower() == ".parquet"
    table = Decrypted(batches, key, places, typed=typed)
    tables = table.tables(types or {}, keep_types=keep_types)
    for warning in targets.write_plain(target, tables, force=force):
        console.warn(warning)
    for name, each in table.numbers.items():
        if each.is_rounded_unasked:
            console.warn(
                f"column {name!r} has quotients that never end, so it is rounded to {each.places} "
                "places; for fewer, use `hecache decrypt --decimals N`, or ROUND in a query with "
                "--key"
            )
    if target:
        console.say(f"wrote {counted(table.rows, 'row')} to {target}, NOT encrypted")
