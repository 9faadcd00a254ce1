"""Writing a Parquet file with a manifest, batch by batch."""

from __future__ import annotations

import errno
import functools
import itertools
from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import Any

import pandas as pd
import pyarrow as pa

from hecache._base import streams
from hecache._base.disk import atomic_file, local_path
from hecache._base.job import Job, threaded_map
from hecache._column import answers, lots, serial, tokens
from hecache._column.numeric import NumericColumn
from hecache._column.tokens import TokenColumn
from hecache._keys.keys import holds_key
from hecache._pandas import label_types
from hecache._parquet import chunks as parquet_chunks
from hecache._parquet import description
from hecache._parquet import manifest as parquet_manifest
from hecache._parquet import plan as parquet_plan
from hecache._parquet import schema as parquet_schema
from hecache._parquet.chunks import Chunk
from hecache._parquet.schema import Encrypted
from hecache.errors import WrongKeyError


def _require_free_names(schema: Any, encrypted: Iterable[int]) -> None:
    """pyarrow's readers take "x.row" for the field `row` of the column x."""
    stored = (schema.field(at).with_type(schema.field(at).type.storage_type) for at in encrypted)
    ours = {
        leaf.name for each in stored if pa.types.is_struct(each.type) for leaf in each.flatten()
    }
    if taken := ours.intersection(schema.names):
        raise ValueError(f"Parquet needs the name {min(taken)!r} itself; rename that column")


def _row_group(
    table: Any, encrypted: dict[int, Encrypted], rows: slice
) -> list[tuple[Chunk, bytes]]:
    """Its chunks in order, each with its checksum."""
    names = table.schema.names
    clear = table[rows].select([at for at in range(len(names)) if at not in encrypted])
    chunks = parquet_chunks.encoded(clear)
    for position, column in encrypted.items():
        name, part = names[position], column.select(rows)
        if isinstance(part, NumericColumn):
            chunks[name] = parquet_chunks.encrypted(name, serial.piece_to_bytes(part), len(part))
        else:
            chunks[name] = parquet_chunks.labels(name, part)
    return [
        (each, parquet_manifest.checksum(each.parts)) for name in names for each in chunks[name]
    ]


def _kinds(encrypted: dict[int, Encrypted]) -> dict[int, type]:
    return {position: type(column) for position, column in encrypted.items()}


class _Shape:
    """What the first batch of a file settles for all the others."""

    def __init__(self, table: Any, encrypted: dict[int, Encrypted]) -> None:
        self._schema = table.schema
        self._categories = description.categories(table.schema)
        self._keys = {position: column.key_id for position, column in encrypted.items()}
        self._columns = {at: parquet_schema.without_rows(each) for at, each in encrypted.items()}
        self._label_types: dict[int, list[str]] = {}
        self.has_labels = any(kind is not NumericColumn for kind in _kinds(encrypted).values())

    def stored_schema(self) -> Any:
        """Only the last batch settles the types and the notes of hidden columns and tokens."""
        return parquet_schema.stored_schema(self._schema, self._columns)

    def _add_labels(self, position: int, column: Any) -> None:
        known: Any = self._columns[position]
        if isinstance(column, TokenColumn):
            known = known.followed_by([tokens.trimmed(column.select(slice(0, 0)))])
        # A batch with no value may not know the type of its objects.
        if not column.null_mask().all():
            names = self._label_types.setdefault(position, [])
            names.append(column.type)
            known = replace(known, type=label_types.common(names))
        self._columns[position] = known

    def conformed(self, table: Any, encrypted: dict[int, Encrypted]) -> Any:
        if table.schema.names != self._schema.names or _kinds(encrypted) != _kinds(self._columns):
            raise ValueError(
                f"every batch must have the columns of the first, {self._schema.names}, with the "
                "same ones encrypted"
            )
        if description.categories(table.schema) != self._categories:
            raise ValueError(
                "every batch must have the categories of the first; give them one dtype"
            )
        for position, column in encrypted.items():
            known = self._keys[position] = self._keys[position] or column.key_id
            if column.key_id not in (None, known):
                raise WrongKeyError(
                    f"column {self._schema.names[position]!r} has batches under keys {known:.8} "
                    f"and {column.key_id:.8}; encrypt them all under one key"
                )
            if not isinstance(column, NumericColumn):
                self._add_labels(position, column)
        try:
            return table if table.schema == self._schema else table.cast(self._schema)
        except (pa.ArrowInvalid, pa.ArrowNotImplementedError) as problem:
            raise ValueError(
                f"a batch does not fit the types of the first ({problem}); give them all the same "
                "dtypes"
            ) from None


def write_batches(
    path: Any, batches: Iterable[pd.DataFrame], *, index: bool | None, overwrite: bool = True
) -> None:
    """Write the batches as one table, holding one at a time. The first settles the schema.

    `index` is as in pandas. None keeps a RangeIndex only if there is a single batch.
    """
    if index is not None and not isinstance(index, bool):
        raise TypeError(f"index must be True, False or None, not {index!r}")
    parts = (parquet_schema.split(batch, index) for batch in batches)
    write_parts(path, parts, overwrite=overwrite)


def write_parts(
    path: Any, parts: Iterator[tuple[Any, dict[int, Encrypted]]], *, overwrite: bool
) -> None:
    """Each part is as `schema.split` gives it."""
    target = None if streams.is_file(path) else local_path(path)
    if target and holds_key(target):
        reason = "this is a key file, and data under a lost key is lost too; choose another name"
        raise FileExistsError(errno.EEXIST, reason, str(target))
    if (first := next(parts, None)) is None:
        raise ValueError("there is no batch to write; give at least one, even if it has no rows")
    shape = _Shape(*first)
    footer = parquet_chunks.Footer(shape.stored_schema())
    _require_free_names(footer.schema, first[1])
    parts = itertools.chain(iter([first]), parts)
    del first

    opened = atomic_file(target, overwrite=overwrite) if target else streams.once_complete(path)
    with opened as file, Job(f"Writing {streams.name_of(target or path)}") as job:
        writer = parquet_manifest.Writer(file, has_labels=shape.has_labels)
        for table, encrypted in parts:
            table = shape.conformed(table, encrypted)
            numbers = {
                at: answers.settled(column)
                for at, column in encrypted.items()
                if isinstance(column, NumericColumn)
            }
            encrypted = {**encrypted, **lots.among_themselves(numbers)}
            groups = parquet_plan.row_groups(list(encrypted.values()), len(table))
            build = functools.partial(_row_group, table, encrypted)
            for done, chunks in enumerate(threaded_map(build, groups)):
                job(done / len(groups))
                rows = groups[done].stop - groups[done].start
                footer.add(rows, [chunk for chunk, _ in chunks], writer.position)
                for chunk, checksum in chunks:
                    writer.add(chunk.parts, checksum)
        footer.schema = shape.stored_schema()
        writer.finish(footer.encode())
