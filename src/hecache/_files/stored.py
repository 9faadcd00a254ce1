"""A Parquet file of the library's, as a table of named columns that is read a batch at a time."""

from __future__ import annotations

from collections.abc import Callable, Generator
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa

from hecache._column.numeric import NumericColumn
from hecache._files.parquet_checks import refuse_locked
from hecache._keys.keys import key_kind
from hecache._pandas import labels
from hecache._pandas.array import EncryptedDtype
from hecache._pandas.arrow_labels import LabelColumn
from hecache._parquet.dtypes import has_text_categories, without_views
from hecache._parquet.reader import open_reader
from hecache._parquet.schema import encrypted_column, require_distinct

# Given a label and a count of rows, it gives a function that takes the further rows that are done.
Progress = Callable[[str, int], AbstractContextManager[Callable[[int], object]]]


def require_table(path: Path) -> None:
    if key_kind(path):
        raise ValueError(f"{path} is a key file; name the Parquet file, and give keys to --key")
    if path.is_file():
        refuse_locked(path)


class Stored:
    """An index counts as columns, unless it is just row numbers with no name."""

    def __init__(self, path: Path, progress: Progress) -> None:
        require_table(path)
        self.path, self._progress = path, progress
        with open_reader(path) as reader:
            empty, schema = reader.read([]), reader.schema
            self.rows: int = reader.metadata.num_rows
        require_distinct([_text(label) for label in empty.columns])
        described = (schema.pandas_metadata or {}).get("index_columns", [])
        self._range = next((each for each in described if isinstance(each, dict)), None)
        self._labels = list(empty.columns)
        is_named = any(name is not None for name in empty.index.names)
        is_count = self._range or pd.api.types.is_integer_dtype(empty.index.dtype)
        self._has_index = bool(described) and (is_named or not is_count)
        # The columns that are given as text, such as periods.
        self._as_text: set[str] = set()
        self.empty = self._flat(empty, 0)
        self.names: list[str] = list(self.empty.columns)
        self.encrypted = [n for n in self.names if isinstance(self.empty[n].dtype, EncryptedDtype)]
        # Those that are hidden or tokenized.
        self.labels = list(label_columns(self.empty))
        # The Arrow types of the clear columns.
        self.types = {
            each.name: without_views(
                each.type.value_type if pa.types.is_dictionary(each.type) else each.type
            )
            for each in schema
            if each.name in self.names and each.name not in self.encrypted + self.labels
        } | dict.fromkeys(self._as_text, pa.string())

    def _flat(self, frame: pd.DataFrame, first_row: int) -> pd.DataFrame:
        if self._has_index and self._range:
            whole = pd.RangeIndex(*(self._range[each] for each in ("start", "stop", "step")))
            frame.index = whole[first_row : first_row + len(frame)].rename(self._range["name"])
        frame.columns = [_text(label) for label in frame.columns]
        frame.index = frame.index.set_names(list(map(self._free, frame.index.names)))
        frame = frame.reset_index(drop=not self._has_index).rename(columns=str)
        # Arrow has periods and intervals only as the numbers behind them.
        for name, dtype in frame.dtypes.items():
            if isinstance(dtype, pd.PeriodDtype | pd.IntervalDtype) or has_text_categories(dtype):
                self._as_text.add(name)
                frame[name] = frame[name].astype("string")
        return frame

    def _free(self, name: object) -> object:
        """A name for a level of the index that no column has."""
        is_taken = name is not None and str(name) in map(_text, self._labels)
        return self._free(f"{name}_index") if is_taken else name

    def batches(
        self, label: str, names: list[str] | None = None
    ) -> Generator[pd.DataFrame, None, None]:
        """At least one, even of no rows. `label` heads the progress bar."""
        names = self.names if names is None else names
        if not self.rows:
            yield self.empty[names]
        wanted, done = [each for each in self._labels if _text(each) in names], 0
        with (
            open_reader(self.path, wanted) as reader,
            self._progress(f"{label} {self.path.name}", self.rows) as advance,
        ):
            for frame in reader.batches():
                yield self._flat(frame, done)[names]
                done += len(frame)
                advance(len(frame))


def _text(label: object) -> str:
    """`agg` with several functions labels its columns with tuples."""
    return "_".join(filter(None, map(str, label))) if isinstance(label, tuple) else str(label)


def clear_array(series: pd.Series, kind: Any = None) -> Any:
    """`kind` is the file's type, which pandas may not keep alike from batch to batch."""
    array = pa.array(series, from_pandas=True)
    if pa.types.is_dictionary(array.type):
        array = array.cast(array.type.value_type)
    return array if kind is None else array.cast(kind)


def encrypted_columns(frame: pd.DataFrame) -> dict[str, NumericColumn]:
    """The encrypted columns of numbers. `label_columns` has the hidden and tokenized ones."""
    found = {name: encrypted_column(series) for name, series in frame.items()}
    return {name: column for name, column in found.items() if column is not None}


def label_columns(frame: pd.DataFrame) -> dict[str, LabelColumn]:
    found = {name: labels.column_of(series) for name, series in frame.items()}
    return {name: column for name, column in found.items() if column is not None}
