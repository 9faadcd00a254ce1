"""A Parquet file of clear values. Its types are kept, and only amounts held as text are parsed."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterator, Sequence
from decimal import Decimal
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from hecache._files.amounts import Amounts, missing_warning, shared_mark
from hecache._files.census import guess_amounts
from hecache._files.grid import Sightings
from hecache._files.header import find_columns
from hecache._files.parquet_checks import int96_unit, opened, require_modest_size
from hecache._files.source import FileError, ReadOptions, Source
from hecache._parquet.dtypes import without_views

_BATCH_ROWS, _BATCH_BYTES = 1 << 16, 1 << 26


def _is_number(kind: Any) -> bool:
    tests = (pa.types.is_integer, pa.types.is_floating, pa.types.is_decimal, pa.types.is_boolean)
    return any(test(kind) for test in tests)


def _is_text(kind: Any) -> bool:
    kind = kind.value_type if pa.types.is_dictionary(kind) else kind
    return kind in (pa.string(), pa.large_string(), pa.null())


def _texts(column: Any) -> Any:
    return column.cast(pa.string()).fill_null("")


class _File:
    def __init__(self, path: Path, skip: Sequence[int]) -> None:
        with opened(path) as file:
            row_bytes = max(require_modest_size(file), 8 * file.metadata.num_columns)
            self.rows: int = file.metadata.num_rows
            if len(set(names := file.schema_arrow.names)) < len(names):
                raise FileError("two of the file's columns have the same name; rename one")
        self._path, self._skip, self._unit = path, skip, int96_unit(path)
        self._batch_rows = min(_BATCH_BYTES // row_bytes, _BATCH_ROWS)
        with opened(path, self._unit) as file:
            self.schema = pa.schema(f.with_type(without_views(f.type)) for f in file.schema_arrow)

    def read(self, names: list[str]) -> Iterator[tuple[Any, NDArray[np.int64]]]:
        """Each batch, and the numbers of its rows."""
        schema, start = pa.schema(map(self.schema.field, names)), 1
        with opened(self._path, self._unit) as file:
            for batch in file.iter_batches(self._batch_rows, columns=names, use_threads=False):
                # Arrow's reader does not check that text is UTF-8, or that decimals fit their type.
                batch.validate(full=True)
                batch = batch.select(names)
                batch = batch if batch.schema == schema or not names else batch.cast(schema)
                rows = np.arange(start, start + len(batch))
                start += len(batch)
                keep = ~np.isin(rows, self._skip)
                if keep.any():
                    yield (batch if keep.all() else batch.filter(pa.array(keep))), rows[keep]
        if names and start - 1 != self.rows:
            raise FileError(
                f"the Parquet file is damaged (it lists {self.rows:,} rows, and has "
                f"{start - 1:,}); copy or write it again"
            )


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


def _guessed(
    file: _File, labels: Collection[str], options: ReadOptions
) -> tuple[list[int], list[str]]:
    """The columns of amounts, and warnings about numbers in the others."""
    free = {at: each for at, each in enumerate(file.schema) if each.name not in labels}
    names = [each.name for each in free.values() if _is_text(each.type)]
    batches = (map(_texts, batch.columns) for batch, _ in file.read(names))
    amounts, warnings = guess_amounts(names, batches, options)
    chosen = [at for at, each in free.items() if _is_number(each.type) or each.name in amounts]
    return chosen, warnings


def read_parquet(
    path: Path,
    names: Sequence[str] | None,
    labels: Sequence[str],
    options: ReadOptions,
    progress: Callable[[int], object],
) -> Source:
    file = _File(path, options.skip_rows)
    schema, rows = file.schema, file.rows
    if max(skip := options.skip_rows, default=0) > rows:
        raise FileError(f"--skip-rows names row {max(skip)}, but the last row is {rows}")
    spelled = {label: schema.names[find_columns(schema.names, [label])[0]] for label in labels}
    if names is None:
        chosen, spared = _guessed(file, spelled.values(), options)
    else:
        chosen, spared = find_columns(schema.names, names), []
    texts, missing = [], {}
    for at in chosen:
        name, kind = schema.names[at], schema.types[at]
        if _is_text(kind):
            texts.append(Amounts(name, at, options, guessed=names is None))
        elif _is_number(kind):
            missing[name] = Sightings()
        else:
            raise FileError(f"column {name!r} holds {kind}, not numbers; leave it out of --columns")

    amounts = [schema.names[at] for at in chosen]
    bounds = dict.fromkeys(amounts, Decimal(0))
    for batch, numbers in file.read(amounts):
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
        for batch, _ in file.read(schema.names):
            arrays = batch.columns
            for column in texts:
                arrays[column.position] = column.convert(_texts(arrays[column.position]))
            yield pa.Table.from_arrays(arrays, schema=schema)

    return Source(
        schema, amounts, rows - len(set(skip)), bounds, warnings + spared, batches, spelled
    )
