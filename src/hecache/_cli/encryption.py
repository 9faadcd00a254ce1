"""`hecache encrypt`."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from decimal import Decimal
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa

from hecache._cli import console, key_files, targets
from hecache._files import FileError, ReadOptions, Source, open_table
from hecache._keys.encryptor import Encryptor
from hecache._keys.keys import key_kind
from hecache._pandas.accessors import FrameAccessor
from hecache._pandas.arrow import EncryptedType
from hecache.errors import CapacityError

# A multiple of the values in a ciphertext, so that only the last one is partly empty.
_BLOCK_ROWS = 2**12
_BATCH_ROWS = 2**16
_BATCH_BYTES = 2**24


@dataclass(frozen=True)
class Settings:
    columns: list[str] | None
    # By column. The empty name stands for every other.
    decimals: Mapping[str, int]
    bound: Mapping[str, Decimal]
    variance: bool


def run(
    path: Path,
    target: Path,
    key_path: Path | None,
    reading: ReadOptions,
    settings: Settings,
    *,
    force: bool,
) -> None:
    targets.check(target, [path], force=force)
    targets.require_parquet(target)
    if key_kind(path):
        raise ValueError(f"{path} is a key file; name the table, and give keys to --key")
    # A bad key is reported before a long read, and a default key is made only after a good one.
    key = key_files.load(key_path) if key_path else None
    with console.progress(f"Checking {path.name}") as advance:
        try:
            source = open_table(path, settings.columns, reading, advance)
        except FileError as error:
            raise FileError(f"{path}: {error}") from None
    if done := [each.name for each in source.schema if isinstance(each.type, EncryptedType)]:
        raise ValueError(
            f"{path} is encrypted already, in {console.listed(done)}; encrypt the original, or "
            "decrypt this one first"
        )
    for field in source.schema:
        if odd := _odd_type(field):
            raise ValueError(
                f"{path}: column {field.name!r} holds {odd}, which has no form in SQL or CSV; "
                "convert it to text, or drop it"
            )
    if not source.amounts:
        raise ValueError(f"no column of {path} holds mostly numbers; name one with --columns")
    for warning in source.warnings:
        console.warn(warning)
    decimals = _by_column("--decimals", settings.decimals, source.amounts)
    bound = _by_column("--bound", settings.bound, source.amounts)
    key = key or key_files.load(None, create=True)

    def encrypted(encryptor: Encryptor) -> Iterator[pd.DataFrame]:
        # Otherwise each batch would show the width of its own values.
        bounds = ({} if encryptor._encrypter.has_whole_slots else _largest(source)) | bound
        with console.progress(f"Encrypting {path.name}", source.rows) as advance:
            for frame in _frames(source):
                try:
                    yield FrameAccessor(frame).encrypt(
                        encryptor,
                        columns=source.amounts,
                        decimals=decimals,
                        bound=bounds,
                        variance=settings.variance,
                    )
                except CapacityError as error:
                    raise CapacityError(str(error).replace(", row ", ", data row ")) from None
                advance(len(frame))

    with Encryptor(key) as encryptor:
        targets.write_encrypted(target, encrypted(encryptor), force=force)
    console.say(
        f"wrote {console.counted(source.rows, 'row')} to {target}. Encrypted under key "
        f"{key.id:.8}: {console.listed(source.amounts)}"
    )
    if clear := [name for name in source.schema.names if name not in source.amounts]:
        console.say(f"NOT encrypted, so anyone with the file can read: {console.listed(clear)}")


def _odd_type(field: Any) -> str | None:
    kind = field.type
    is_odd = pa.types.is_nested(kind) or pa.types.is_fixed_size_binary(kind)
    if is_odd or isinstance(kind, pa.BaseExtensionType):
        return str(kind)
    # An extension that Arrow has not been told of, such as pandas' periods, comes as its storage.
    return (field.metadata or {}).get(b"ARROW:extension:name", b"").decode() or None


def _by_column(flag: str, given: Mapping[str, Any], amounts: list[str]) -> dict[str, Any]:
    def plain(name: str) -> str:
        return " ".join(name.split()).casefold()

    chosen = dict.fromkeys(amounts, given[""]) if "" in given else {}
    for name in filter(None, given):
        found = [name] if name in amounts else [a for a in amounts if plain(a) == plain(name)]
        if len(found) != 1:
            raise ValueError(
                f"{flag} names {name!r}; name a column to encrypt: {console.listed(amounts)}"
            )
        chosen[found[0]] = given[name]
    return chosen


def _largest(source: Source) -> dict[str, Decimal]:
    return {
        name: bound
        for name, bound in source.bounds.items()
        if not pa.types.is_floating(source.schema.field(name).type)
    }


def _regrouped(tables: Iterable[Any], schema: Any) -> Iterator[Any]:
    """At least one table, even of no rows."""
    held, given = schema.empty_table(), False
    for table in tables:
        held = pa.concat_tables([held, table])
        while len(held) >= _BATCH_ROWS or held.nbytes >= _BATCH_BYTES:
            rows = min(len(held) // _BLOCK_ROWS * _BLOCK_ROWS or len(held), _BATCH_ROWS)
            yield held[:rows]
            held, given = held[rows:] if rows < len(held) else schema.empty_table(), True
    if len(held) or not given:
        yield held


def _frames(source: Source) -> Iterator[pd.DataFrame]:
    """Only names and values carry over. A Parquet file's metadata may describe the plaintext."""
    first = 1
    for table in _regrouped(source.batches(), source.schema):
        columns = {
            name: pd.arrays.ArrowExtensionArray(
                array.cast(array.type.value_type) if pa.types.is_dictionary(array.type) else array
            )
            for name, array in zip(table.column_names, table.columns, strict=True)
        }
        yield pd.DataFrame(columns, pd.RangeIndex(first, first + len(table)))
        first += len(table)
