"""Tables between pandas and Arrow, with the encrypted columns set aside.

pyarrow converts the clear columns, the labels and the index. It sees a column of nulls in the
place of each encrypted one.
"""

from __future__ import annotations

import json
from collections import Counter
from collections.abc import Mapping
from typing import Any

import pandas as pd
import pyarrow as pa

from hecache._column.numeric import NumericColumn
from hecache._pandas import operands
from hecache._pandas.array import EncryptedArray, EncryptedDtype
from hecache._pandas.arrow import EncryptedType
from hecache.errors import WrongKeyError

_ATTRS = b"PANDAS_ATTRS"


def _with_dtypes(schema: Any, dtypes: Mapping[str, str]) -> dict[bytes, bytes]:
    """The metadata of a schema, with other pandas dtypes for some fields."""
    metadata = dict(schema.metadata or {})
    if described := schema.pandas_metadata:
        for entry in described["columns"]:
            if dtype := dtypes.get(entry.get("field_name")):
                entry.update(pandas_type="object", numpy_type=dtype)
        metadata[b"pandas"] = json.dumps(described).encode()
    return metadata


def _encrypted_column(values: Any) -> NumericColumn | None:
    if isinstance(values.dtype, EncryptedDtype):
        return operands.to_column(values)
    if not operands.holds_encrypted_numbers(values):
        return None
    try:
        return operands.from_scalars(values)
    except WrongKeyError as error:
        raise WrongKeyError(f"column {values.name!r}: {error}") from None
    except TypeError:
        raise TypeError(
            f"column {values.name!r} mixes encrypted and clear values, which a Parquet column "
            "cannot; give each its own column, as series.to_frame().T does, or use to_pickle"
        ) from None


def require_distinct(names: list[str]) -> None:
    """Columns are found by name, and labels such as 1 and "1" are one name in Parquet."""
    if repeated := [name for name, count in Counter(names).items() if count > 1]:
        raise ValueError(f"two columns have the name {repeated[0]!r} as text; rename one of them")


def split(frame: pd.DataFrame, index: bool | None) -> tuple[Any, dict[int, NumericColumn]]:
    """An Arrow table with placeholders, and the encrypted columns by their positions in it."""
    levels = frame.index.levels if isinstance(frame.index, pd.MultiIndex) else [frame.index]
    if index is not False and any(_encrypted_column(each) is not None for each in levels):
        raise TypeError("an encrypted index cannot be saved; make it a column with reset_index()")
    found = {i: _encrypted_column(series) for i, (_, series) in enumerate(frame.items())}
    encrypted = {i: column for i, column in found.items() if column is not None}
    for each in (*(series for _, series in frame.items()), *(levels if index is not False else ())):
        categories = getattr(each.dtype, "categories", None)
        if isinstance(categories, pd.IntervalIndex | pd.PeriodIndex):
            raise TypeError(
                f"the categories of {each.name!r} are intervals or periods, which Parquet cannot "
                "hold; make them text with .astype(str), or give pd.cut its labels="
            )
    clear = frame.copy(deep=False)
    for position in encrypted:
        clear.isetitem(position, pd.arrays.ArrowExtensionArray(pa.nulls(len(frame))))
    table = pa.Table.from_pandas(clear, preserve_index=index)
    require_distinct(table.schema.names)
    if frame.attrs:
        attrs = {_ATTRS: json.dumps(frame.attrs)}
        table = table.replace_schema_metadata(table.schema.metadata | attrs)
    return table, encrypted


def stored_schema(schema: Any, encrypted: Mapping[int, NumericColumn]) -> Any:
    """The schema of the file for what `split` gave."""
    fields, names = list(schema), {}
    for position, column in encrypted.items():
        name = fields[position].name
        names[name] = EncryptedDtype(column.type).name
        fields[position] = pa.field(name, EncryptedType(column.type.name), nullable=False)
    return pa.schema(fields, _with_dtypes(schema, names))


def _unparsed(schema: Any) -> list[str]:
    """Fields of an ArrowDtype, such as a list, whose name pandas writes and then cannot parse."""
    fields = []
    for entry in (schema.pandas_metadata or {}).get("columns", []):
        if str(entry.get("numpy_type")).endswith("[pyarrow]"):
            try:
                pd.api.types.pandas_dtype(entry["numpy_type"])
            except (TypeError, ValueError, NotImplementedError):
                fields.append(entry.get("field_name"))
    return fields


def join(table: Any, encrypted: Mapping[str, NumericColumn]) -> pd.DataFrame:
    """The reverse of `split`, with the encrypted columns by name."""
    index, unparsed = index_fields(table.schema), _unparsed(table.schema)
    names = [name for name in table.schema.names if name not in index]
    aside: dict[str, Any] = {name: EncryptedArray(column) for name, column in encrypted.items()}
    for name in set(unparsed).intersection(names):
        aside[name] = pd.arrays.ArrowExtensionArray(table[name])
        table = table.set_column(table.schema.get_field_index(name), name, pa.nulls(len(table)))
    dtypes = dict.fromkeys(unparsed, "object") | dict.fromkeys(aside, "null[pyarrow]")
    metadata = _with_dtypes(table.schema, dtypes)
    # New metadata would take the length from a table with no columns.
    padded = table.append_column("", pa.nulls(len(table))).replace_schema_metadata(metadata)
    frame = padded.select(range(table.num_columns)).to_pandas()
    for position, name in enumerate(names):
        if name in aside:
            frame.isetitem(position, aside[name])
    if _ATTRS in metadata:
        frame.attrs = json.loads(metadata[_ATTRS])
    return frame


def index_fields(schema: Any) -> list[str]:
    """A RangeIndex has none: it is only described."""
    described = (schema.pandas_metadata or {}).get("index_columns", [])
    return [each for each in described if isinstance(each, str) and each in schema.names]
