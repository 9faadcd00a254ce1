"""`hecache decrypt`."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa

from hecache._cli import console, key_files, targets
from hecache._cli.stored import Stored, clear_array, encrypted_columns
from hecache._files.decimals import Decimals
from hecache._keys.keys import SecretKey


def run(
    path: Path, target: Path | None, key_path: Path | None, places: int | None, *, force: bool
) -> None:
    if target:
        targets.check(target, [path], force=force)
        targets.require_plain(target)
    table = Stored(path)
    if not table.encrypted:
        console.warn(f"{path} has no encrypted column")
    key = key_files.load_secret(key_path) if table.encrypted else None
    write(table.batches, target, key, places, force=force, types=table.types)


def write(
    batches: Callable[[str], Iterable[pd.DataFrame]],
    target: Path | None,
    key: SecretKey | None,
    places: int | None,
    *,
    force: bool,
    types: dict[str, Any] | None = None,
) -> None:
    """Reads twice, so that a wrong key or damage stops it before the first row is printed.

    `types` are the Arrow types of clear columns, which pandas could vary from batch to batch.
    """
    typed = target is not None and target.suffix.lower() == ".parquet"
    numbers: dict[str, Decimals] = {}
    rows = 0
    for frame in batches("Checking"):
        rows += len(frame)
        for name, column in encrypted_columns(frame).items():
            assert key is not None
            numbers.setdefault(name, Decimals(name, key, places, typed=typed)).survey(column)

    def tables() -> Iterator[Any]:
        for frame in batches("Decrypting"):
            hidden = encrypted_columns(frame)
            arrays = [
                numbers[name].array(hidden[name])
                if name in hidden
                else clear_array(series, (types or {}).get(name))
                for name, series in frame.items()
            ]
            yield pa.table(arrays, list(frame.columns))

    for warning in targets.write_plain(target, tables(), force=force):
        console.warn(warning)
    for name, each in numbers.items():
        if each.is_rounded_unasked:
            console.warn(
                f"column {name!r} has quotients that never end, so it is rounded to {each.places} "
                "places; for fewer, use `hecache decrypt --decimals N`, or ROUND in a query with "
                "--key"
            )
    if target:
        console.say(f"wrote {console.counted(rows, 'row')} to {target}, NOT encrypted")
