"""A Parquet file of clear values. Its types are kept, and only amounts held as text are parsed."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Iterator, Sequence
from decimal import Decimal
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
from numpy.typing import NDArray

from hecache._files.amounts import Amounts, missing_warning, shared_mark
from hecache._files.census import guess_amounts
from hecache._files.grid import Sightings
from hecache._files.header import find_columns
from hecache._files.source import FileError, ReadOptions, Source

_BATCH_ROWS = 1 << 16


def _is_number(kind: Any) -> bool:
    tests = (pa.types.is_integer, pa.types.is_floating, pa.types.is_decimal, pa.types.is_boolean)
    return any(test(kind) for test in tests)


def _is_text(kind: Any) -> bool:
    kind = kind.value_type if pa.types.is_dictionary(kind) else kind
    return kind in (pa.string(), pa.large_string(), pa.string_view(), pa.null())


def _texts(column: Any) -> Any:
    return column.cast(pa.string()).fill_null("")


@contextlib.contextmanager
def _opened(path: Path) -> Iterator[Any]:
    try:
        # Without these two options, a whole row group is read at once.
        with pq.ParquetFile(path, pre_buffer=False, buffer_size=1 << 20) as file:
            yield file
    except (pa.ArrowException, OSError) as problem:
        cause = " ".join(str(problem).split())
        raise FileError(
            f"the Parquet file is damaged or cut short ({cause}); copy or write it again"
        ) from None


def _read(
    path: Path, skip: Sequence[int], columns: list[str] | None = None
) -> Iterator[tuple[Any, NDArray[np.int64]]]:
    """Each batch, and the numbers of its rows."""
    with _opened(path) as file:
        start = 1
        for batch in file.iter_batches(_BATCH_ROWS, columns=columns, use_threads=False):
            rows = np.arange(start, start + len(batch))
            start += len(batch)
            keep = ~np.isin(rows, skip)
            if keep.any():
                yield (batch if keep.all() else batch.filter(pa.array(keep))), rows[keep]


def _bound(name: str, values: Any, rows: NDArray[np.int64]) -> Decimal:
    if pa.types.is_floating(values.type):
        infinite = np.asarray(pc.is_inf(values).fill_null(False), dtype=bool)
        if infinite.any():
            row = rows[infinite.argmax()]
            raise FileError(
                f"row {row} of column {name!r} is infinite; correct it, or leave the row out with "
                f"--skip-rows {row}"
            )
    ends = [end for end in pc.min_max(values).as_py().values() if end and end == end]
    ends = [Decimal(repr(end) if isinstance(end, float) else end).copy_abs() for end in ends]
    return max(ends, default=Decimal(0))


def _guessed(path: Path, schema: Any, options: ReadOptions) -> tuple[list[int], list[str]]:
    """The columns of amounts, and warnings about numbers in the others."""
    names = [each.name for each in schema if _is_text(each.type)]
    batches = (map(_texts, batch.columns) for batch, _ in _read(path, options.skip_rows, names))
    amounts, warnings = guess_amounts(names, batches, options)
    chosen = [at for at, each in enumerate(schema) if _is_number(each.type) or each.name in amounts]
    return chosen, warnings


def read_parquet(
    path: Path, names: Sequence[str] | None, options: ReadOptions, progress: Callable[[int], object]
) -> Source:
    with _opened(path) as file:
        schema, rows = file.schema_arrow.remove_metadata(), file.metadata.num_rows
    if max(skip := options.skip_rows, default=0) > rows:
        raise FileError(f"--skip-rows names row {max(skip)}, but the last row is {rows}")
    if len(set(schema.names)) < len(schema):
        raise FileError("two of the file's columns have the same name; rename one")
    if names is None:
        chosen, spared = _guessed(path, schema, options)
    else:
        chosen, spared = find_columns(schema.names, names), []
    texts, missing = [], {}
    for at in chosen:
        name, kind = schema.names[at], schema.types[at]
        if _is_text(kind):
            texts.append(Amounts(name, at, options))
        elif _is_number(kind):
            missing[name] = Sightings()
        else:
            raise FileError(f"column {name!r} holds {kind}, not numbers; leave it out of --columns")

    amounts = [schema.names[at] for at in chosen]
    bounds = dict.fromkeys(amounts, Decimal(0))
    for batch, numbers in _read(path, skip, amounts):
        for column in texts:
            column.survey(_texts(batch[column.name]), numbers)
        for name, seen in missing.items():
            values = batch[name]
            values = values.cast(pa.float64()) if pa.types.is_floating(values.type) else values
            seen.add(numbers[np.asarray(values.is_null(nan_is_null=True), dtype=bool)])
            bounds[name] = max(bounds[name], _bound(name, values, numbers))
        progress(len(numbers))
    warnings = [missing_warning(name, seen) for name, seen in missing.items() if seen]
    for column in texts:
        warnings += column.settle(shared_mark(texts), None, False)
        bounds[column.name] = column.bound
        schema = schema.set(column.position, pa.field(column.name, column.type))

    def batches() -> Iterator[Any]:
        for batch, _ in _read(path, skip):
            arrays = batch.columns
            for column in texts:
                arrays[column.position] = column.convert(_texts(arrays[column.position]))
            yield pa.Table.from_arrays(arrays, schema=schema)

    return Source(schema, amounts, rows - len(set(skip)), bounds, warnings + spared, batches)
