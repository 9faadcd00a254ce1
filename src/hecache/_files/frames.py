"""A checked table as DataFrames of a size that suits encryption."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import pandas as pd
import pyarrow as pa

from hecache._files.grid import listed
from hecache._files.source import FileError, Source
from hecache._pandas.arrow import EncryptedType
from hecache._pandas.arrow_labels import LabelType
from hecache._parquet.reader import is_stripped

# A multiple of the values in a ciphertext, so that only the last one is partly empty.
_BLOCK_ROWS = 2**12
_BATCH_ROWS = 2**17
_BATCH_BYTES = 2**24


def require_plain_types(schema: Any) -> None:
    ours = EncryptedType | LabelType
    if done := [f.name for f in schema if isinstance(f.type, ours) or is_stripped(f.type)]:
        raise FileError(
            f"the file is encrypted already, in {listed(done)}; encrypt the original, or decrypt "
            "this one first"
        )
    for field in schema:
        kind = field.type
        # An extension that Arrow has not been told of, such as a period, comes as its storage.
        extension = (field.metadata or {}).get(b"ARROW:extension:name", b"").decode()
        if isinstance(kind, pa.BaseExtensionType):
            extension = kind.extension_name
        if extension not in ("", "arrow.uuid", "arrow.json"):
            raise FileError(
                f"column {field.name!r} holds {extension}, which has no form in SQL or CSV; "
                "convert it to text, or drop it"
            )


def _regrouped(source: Source) -> Iterator[Any]:
    """At least one table, even of no rows."""
    empty = pa.Table.from_batches([], source.schema)
    held, given = empty, False
    for table in source.batches():
        held = pa.concat_tables([held, table])
        while len(held) >= _BATCH_ROWS or held.nbytes >= _BATCH_BYTES:
            rows = min(len(held) // _BLOCK_ROWS * _BLOCK_ROWS or len(held), _BATCH_ROWS)
            yield held[:rows]
            held, given = held[rows:] if rows < len(held) else empty, True
    if len(held) or not given:
        yield held


def frames(source: Source) -> Iterator[pd.DataFrame]:
    """Only names and values carry over. A Parquet file's metadata may describe the plaintext."""
    first = 1
    for table in _regrouped(source):
        columns = {
            name: pd.arrays.ArrowExtensionArray(
                array.cast(array.type.value_type) if pa.types.is_dictionary(array.type) else array
            )
            for name, array in zip(table.column_names, table.columns, strict=True)
        }
        yield pd.DataFrame(columns, pd.RangeIndex(first, first + len(table)))
        first += len(table)
