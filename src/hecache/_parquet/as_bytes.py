"""Series and DataFrames in `he.dumps` and `he.loads`, as their Parquet files."""

from __future__ import annotations

import io
import itertools
import math
import threading
from typing import Any, BinaryIO

import pandas as pd
import pyarrow as pa

from hecache._arrays import wire
from hecache._arrays.wire import Budget
from hecache._base import streams
from hecache._base.arguments import require
from hecache._column.numeric import NumericColumn
from hecache._parquet import expansion
from hecache._parquet import manifest as parquet_manifest
from hecache._parquet.accessors import FrameAccessor
from hecache._parquet.reader import Reader
from hecache.errors import Error

_KIND = 31


class _WaryReader(Reader):
    """Pays for all that the file expands to before it reads any row."""

    def __init__(self, file: BinaryIO, data: memoryview, budget: Budget) -> None:
        groups = expansion.chunks_of(data, budget)
        if (manifest := parquet_manifest.load(file.fileno())) is None:
            raise ValueError("a table has no manifest")
        expansion.spend_on_description(manifest.metadata, budget)
        super().__init__(file, "<he.dumps>", None, None)
        require(self.described, "a table has no description")
        self._budget, self._lock = budget, threading.Lock()
        ends = [(chunk.start, chunk.end) for group in groups for chunk in group]
        require(ends == list(itertools.pairwise(manifest.bounds)), "a column is out of its place")
        pieces = {self._leaves[name][0] for name in self.plain}
        # Key records and tokens are read as the dictionaries that they are.
        shared = pieces | {self._leaves[name][0] for name in self.labels}
        for group in groups:
            for leaf, chunk in enumerate(group):
                require(chunk.is_bare or leaf not in pieces, "ciphertext has statistics")
                is_text = self.metadata.schema.column(leaf).physical_type == "BYTE_ARRAY"
                stored = data[chunk.start : chunk.end]
                expansion.spend_on_chunk(stored, chunk, is_text and leaf not in shared, budget)

    def _read_column(self, group: Any, name: str) -> Any:
        values = super()._read_column(group, name)
        if isinstance(values, NumericColumn):
            with self._lock:
                self._budget.spend_on_column(values)
        elif isinstance(values, pa.ChunkedArray):
            values.validate(full=True)
        return values


def _written(frame: pd.DataFrame) -> bytes:
    file = io.BytesIO()
    FrameAccessor(frame).to_parquet(file)
    file.seek(0)
    with streams.scratch(file) as copy:
        try:
            _WaryReader(copy, file.getbuffer(), Budget(math.inf))
        except ValueError as problem:
            raise TypeError(
                f"he.loads would refuse this table, since {problem}; drop or convert that column, "
                "or use .he.to_parquet"
            ) from None
    return wire.envelope(_KIND, file.getbuffer())


@wire.write_part.register(pd.DataFrame)
def _write_frame(frame: pd.DataFrame) -> tuple[str, Any, bytes]:
    return "frame", None, _written(frame)


@wire.write_part.register(pd.Series)
def _write_series(series: pd.Series) -> tuple[str, Any, bytes]:
    return "series", series.name is not None, _written(series.to_frame())


def _read_frame(details: Any, part: memoryview, budget: Budget) -> pd.DataFrame:
    body = wire.body_of(part, _KIND)
    if details is not None or body is None:
        raise ValueError("a part is no table")
    with streams.scratch(io.BytesIO(body)) as file:
        try:
            reader = _WaryReader(file, body, budget)
            return reader.read(range(len(reader)))
        except (Error, MemoryError):
            raise
        except Exception as problem:
            # pandas and pyarrow have errors of every class for what they cannot build.
            raise ValueError(f"{type(problem).__name__}: {problem!s:.200}") from None


def _read_series(is_named: Any, part: memoryview, budget: Budget) -> pd.Series:
    frame = _read_frame(None, part, budget)
    require(isinstance(is_named, bool) and frame.shape[1] == 1, "a Series is not one column")
    series = frame.iloc[:, 0]
    return series if is_named else series.rename(None)


wire.READERS.update(frame=_read_frame, series=_read_series)
