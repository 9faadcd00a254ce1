"""Writing a Parquet file with a manifest, batch by batch."""

from __future__ import annotations

import functools
import itertools
from collections.abc import Iterable
from typing import Any

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from hecache._column.column import Column
from hecache._job import Job
from hecache._pandas import arrow, parquet_manifest, parquet_plan, parquet_schema
from hecache._system import StrPath, atomic_file, local_path, threaded_map
from hecache.errors import WrongKeyError


def _options(schema: Any, encrypted: Iterable[int]) -> dict[str, Any]:
    """pyarrow's defaults for clear columns. Ciphertext gets no compression and no statistics."""
    empty = pa.BufferOutputStream()
    pq.ParquetWriter(empty, schema).close()
    paths = [leaf.path for leaf in pq.read_metadata(pa.BufferReader(empty.getvalue())).schema]
    names = [schema.names[position] for position in encrypted]
    pieces = [f"{name}.piece" for name in names]
    counters = [f"{name}.{leaf}" for name in names for leaf in ("row", "check")]
    ours = {*pieces, *counters}
    if taken := ours.intersection(schema.names):
        raise ValueError(f"Parquet needs the name {min(taken)!r} itself; rename that column")
    clear = [path for path in paths if path not in ours]
    return {
        "compression": dict.fromkeys(clear + counters, "snappy") | dict.fromkeys(pieces, "none"),
        "use_dictionary": clear + pieces,
        "column_encoding": dict.fromkeys(counters, "DELTA_BINARY_PACKED"),
        "write_statistics": clear,
        "write_batch_size": 2**13,
    }


def _row_group(schema: Any, table: Any, encrypted: dict[int, Column], rows: slice) -> Any:
    arrays = table[rows].columns
    for position, column in encrypted.items():
        kind = schema.types[position]
        arrays[position] = arrow.encode(column.select(rows), [slice(None)], kind)
    return pa.Table.from_arrays(arrays, schema=schema)


class _Shape:
    """What the first batch of a file settles for all the others."""

    def __init__(self, table: Any, encrypted: dict[int, Column]) -> None:
        self._schema = table.schema
        self._keys = {position: column.key_id for position, column in encrypted.items()}

    def conformed(self, table: Any, encrypted: dict[int, Column]) -> Any:
        if table.schema.names != self._schema.names or encrypted.keys() != self._keys.keys():
            raise ValueError(
                f"every batch must have the columns of the first, {self._schema.names}, with the "
                "same ones encrypted"
            )
        for position, column in encrypted.items():
            known = self._keys[position] = self._keys[position] or column.key_id
            if column.key_id not in (None, known):
                raise WrongKeyError(
                    f"column {self._schema.names[position]!r} has batches under keys {known:.8} "
                    f"and {column.key_id:.8}; encrypt them all under one key"
                )
        try:
            return table if table.schema == self._schema else table.cast(self._schema)
        except (pa.ArrowInvalid, pa.ArrowNotImplementedError) as problem:
            raise ValueError(
                f"a batch does not fit the types of the first ({problem}); give them all the same "
                "dtypes"
            ) from None


def write_batches(path: StrPath, batches: Iterable[pd.DataFrame], *, index: bool | None) -> None:
    """Write the batches as one table, holding one at a time. The first settles the schema.

    `index` is as in pandas. None keeps a RangeIndex only if there is a single batch.
    """
    if index is not None and not isinstance(index, bool):
        raise TypeError(f"index must be True, False or None, not {index!r}")
    target = local_path(path)
    parts = (parquet_schema.split(batch, index) for batch in batches)
    if (first := next(parts, None)) is None:
        raise ValueError("there is no batch to write; give at least one, even if it has no rows")
    shape = _Shape(*first)
    schema = parquet_schema.stored_schema(first[0].schema, first[1])
    options = _options(schema, first[1])
    parts = itertools.chain(iter([first]), parts)  # type: ignore[assignment]
    del first

    with atomic_file(target, overwrite=True) as file, Job(f"Writing {target.name}") as job:
        sink = pa.PythonFile(file, "w")
        with pq.ParquetWriter(sink, schema, **options) as writer:
            sink.write(parquet_manifest.MARK)
            for table, encrypted in parts:
                table = shape.conformed(table, encrypted)
                groups = parquet_plan.row_groups(list(encrypted.values()), len(table))
                build = functools.partial(_row_group, schema, table, encrypted)
                for done, group in enumerate(threaded_map(build, groups)):
                    job(done / len(groups))
                    writer.write_table(group, row_group_size=len(group))
        file.flush()
        parquet_manifest.seal(file.fileno())
