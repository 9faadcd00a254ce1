"""An encrypted column as an Arrow array. docs/formats/index.md specifies the layout.

Arrow may drop or reorder any rows, so each row points to a piece that holds all it needs: a
self-contained column. A dictionary keeps each piece once.
"""

from __future__ import annotations

import contextlib
import functools
import itertools
import warnings
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from hecache._base.job import threaded_map
from hecache._base.memory import require_memory
from hecache._column import answers, numeric, serial
from hecache._column.numeric import NumericColumn
from hecache._column.row_map import Rows
from hecache._numbers import number_type
from hecache._numbers.integers import Array
from hecache._numbers.number_type import NumberType
from hecache._pandas import compat
from hecache._pandas.footprint import MAX_GROUP_ROWS, Footprint, rows_of_pieces, runs
from hecache.errors import CorruptDataError

_STORAGE = pa.struct(
    [
        pa.field("piece", pa.dictionary(pa.int32(), pa.binary()), nullable=False),
        pa.field("row", pa.int32(), nullable=False),
        pa.field("check", pa.int32(), nullable=False),
    ]
)
# No power of two, so that a flipped bit always changes the check. A small multiple of 8, so that
# bit-packed checks repeat byte for byte and compress.
CHECK_MODULUS = 4088
# The rows that pyarrow puts in a row group of a file, and of a partitioned folder.
_FILE_GROUP_ROWS = 2**20
_FOLDER_GROUP_ROWS = 2**15
_USE_OURS = "save the table with .he.to_parquet(path)"


class EncryptedType(pa.ExtensionType):  # type: ignore[misc]
    """Its parameter names the plain type, which a column with no rows would otherwise lose."""

    def __init__(self, plain_name: str) -> None:
        self.plain_name = plain_name
        super().__init__(_STORAGE, "hecache.encrypted")

    def __arrow_ext_serialize__(self) -> bytes:
        return self.plain_name.encode()

    @classmethod
    def __arrow_ext_deserialize__(cls, storage_type: Any, serialized: bytes) -> EncryptedType:
        return cls(serialized.decode(errors="replace"))

    def __hash__(self) -> int:
        return hash(self.plain_name)

    def to_pandas_dtype(self) -> Any:
        try:
            return pd.api.types.pandas_dtype(
                f"encrypted[{number_type.parse(self.plain_name).name}]"
            )
        except ValueError as problem:
            raise _damaged(str(problem)) from None


# A reloaded module finds the name taken.
with contextlib.suppress(pa.ArrowKeyError):
    pa.register_extension_type(EncryptedType("float64"))


def is_stripped(kind: Any) -> bool:
    """Whether this is the bare storage of an encrypted column, as DuckDB writes it."""
    if not pa.types.is_struct(kind) or [field.name for field in kind] != _STORAGE.names:
        return False
    piece = kind.field("piece").type
    piece = piece.value_type if pa.types.is_dictionary(piece) else piece
    return piece in (pa.binary(), pa.large_binary(), pa.binary_view())


def _damaged(problem: str) -> CorruptDataError:
    return CorruptDataError(f"the data is damaged ({problem}); restore it from a good copy")


def salt(piece: Any) -> int:
    """The check of the piece's first row."""
    return int.from_bytes(memoryview(piece)[-4:], "little") % CHECK_MODULUS


def _checks(piece: bytes, count: int) -> Array:
    cycle = np.roll(np.arange(CHECK_MODULUS, dtype=np.int32), -salt(piece))
    return np.tile(cycle, count // CHECK_MODULUS + 1)[:count]


def _encode(column: NumericColumn, parts: Sequence[Rows], kind: EncryptedType) -> Any:
    """One array, with a piece for each of `parts`. Together they must hold every row once."""
    # Two equal entries in a dictionary would make pyarrow store a piece for every row.
    pieces = [serial.piece_to_bytes(column.select(rows), n) for n, rows in enumerate(parts)]
    offsets = np.cumsum([0, *map(len, pieces)])
    if offsets[-1] >= 2**31:
        raise ValueError(f"an Arrow array holds under 2 GiB of ciphertext; {_USE_OURS}")
    buffers = [None, pa.py_buffer(offsets.astype(np.int32)), pa.py_buffer(b"".join(pieces))]
    dictionary = pa.Array.from_buffers(pa.binary(), len(pieces), buffers)

    indices, numbers, checks = np.empty((3, len(column)), dtype=np.int32)
    for index, (rows, piece) in enumerate(zip(parts, pieces, strict=True)):
        count = len(indices[rows])
        indices[rows] = index
        numbers[rows] = np.arange(count, dtype=np.int32)
        checks[rows] = _checks(piece, count)
    fields = [pa.DictionaryArray.from_arrays(indices, dictionary, safe=False), numbers, checks]
    return kind.wrap_array(pa.StructArray.from_arrays(fields, fields=list(_STORAGE)))


def _chunks(column: NumericColumn, options: dict[str, Any] | None) -> list[slice]:
    """A chunk for each row group that pandas is about to write, and otherwise just one.

    pyarrow stores a chunk's whole dictionary in every row group that the chunk reaches, and a
    piece for every row once a row group meets a second dictionary.
    """
    if options is None or not len(column):
        return [slice(0, len(column))]
    if options.get("use_dictionary", True) is not True or options.get("min_rows_per_group"):
        raise ValueError(
            "with use_dictionary= or min_rows_per_group=, every row would store whole blocks of "
            f"ciphertext; leave it out, or {_USE_OURS}"
        )
    step = options.get("row_group_size") or options.get("chunk_size") or _FILE_GROUP_ROWS
    partitions = options.get("partition_cols")
    most = _FOLDER_GROUP_ROWS if partitions else MAX_GROUP_ROWS
    chunks = runs(len(column), min(step if step > 0 else _FILE_GROUP_ROWS, most))

    footprint = Footprint(column)
    sizes = np.array(list(map(footprint.size, chunks)))
    require_memory(int(sizes.sum()), "the ciphertexts of these row groups", _USE_OURS)
    if partitions:
        files = options["df"].groupby(partitions, observed=True, dropna=False).ngroup().to_numpy()
        sizes *= [len(np.unique(files[rows])) for rows in chunks]
    if sizes.sum() > 1.5 * footprint.whole + 2**25:
        warnings.warn(
            "row groups or partitions share blocks of ciphertext, which makes the data about "
            f"{sizes.sum() / footprint.whole:.0f} times as large as it need be; use fewer of them, "
            f"sort the rows before encrypting, or {_USE_OURS}",
            stacklevel=2,
        )
    return chunks


def to_arrow(column: NumericColumn, wanted: Any = None) -> Any:
    """`wanted` is the Arrow type that the caller asks for, if any."""
    if wanted is not None and wanted != _STORAGE and not isinstance(wanted, EncryptedType):
        raise TypeError(
            f"converting encrypted values to {wanted} needs the plaintext; decrypt first, with "
            ".he.decrypt(key)"
        )

    def holds_column(array: Any, own: NumericColumn = column) -> bool:
        return getattr(array, "_column", None) is own

    kind, options = EncryptedType(column.type.name), compat.parquet_arguments(holds_column)
    column = answers.settled(column)

    def chunk(rows: slice) -> Any:
        part = column.select(rows).compacted()
        return _encode(part, rows_of_pieces(part), kind)

    arrays = list(threaded_map(chunk, _chunks(column, options)))
    return arrays[0] if len(arrays) == 1 else pa.chunked_array(arrays)


def _pointers(chunk: Any, known: dict[bytes, tuple[int, Any]]) -> tuple[Array, Array]:
    """For each row, the number that `known` gives its piece, and its row in that piece."""
    if isinstance(chunk, pa.ExtensionArray):
        chunk = chunk.storage
    if not pa.types.is_struct(chunk.type) or [f.name for f in chunk.type] != _STORAGE.names:
        raise TypeError(f"Arrow type {chunk.type} is not that of an encrypted column")
    # A null value is recorded inside its piece, where the checksum covers it.
    pieces, numbers, checks = fields = chunk.flatten()
    if any(field.null_count for field in fields):
        raise _damaged("a row points to no ciphertext")
    pieces = pieces.dictionary_encode()
    indices, numbers, checks = (each.to_numpy() for each in (pieces.indices, numbers, checks))
    if not 0 <= indices.min() <= indices.max() < len(pieces.dictionary):
        raise _damaged("a row points to no ciphertext")

    ids, salts = np.zeros((2, len(pieces.dictionary)), dtype=np.int32)
    for index in np.flatnonzero(np.bincount(indices)):
        piece = pieces.dictionary[index].as_buffer()
        ids[index], _ = known.setdefault(bytes(memoryview(piece)[-16:]), (len(known), piece))
        salts[index] = salt(piece)
    if ((numbers + salts[indices]) % CHECK_MODULUS != checks).any():
        raise _damaged("a row's position fails its check")
    return ids[indices], numbers


def from_arrow(array: Any, plain: NumberType) -> NumericColumn:
    """`plain` is the type if there are no rows."""
    if not len(array):
        return numeric.nulls(0, plain)
    chunks = array.chunks if isinstance(array, pa.ChunkedArray) else [array]
    known: dict[bytes, tuple[int, Any]] = {}
    pointers = list(map(functools.partial(_pointers, known=known), filter(len, chunks)))
    pieces = list(threaded_map(serial.from_bytes, [piece for _, piece in known.values()]))

    ids, numbers = map(np.concatenate, zip(*pointers, strict=True))
    starts = np.array([0, *itertools.accumulate(map(len, pieces))])
    positions = starts[ids] + numbers
    if numbers.min() < 0 or (positions >= starts[1:][ids]).any():
        raise _damaged("a row's position is past its ciphertexts")
    whole = numeric.concatenate(pieces)
    in_order = len(positions) == len(whole) and (positions[1:] > positions[:-1]).all()
    return whole if in_order else whole.select(positions).compacted()
