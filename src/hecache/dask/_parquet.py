"""Writing and reading a folder of Parquet files, one for each partition."""

from __future__ import annotations

import errno
import os
import secrets
import shutil
from pathlib import Path
from typing import Any

import dask
import dask.dataframe as dd
import pandas as pd
from dask.dataframe.dask_expr import new_collection
from dask.dataframe.dask_expr.io import parquet as dask_parquet
from dask.dataframe.dask_expr.io.io import FromMapProjectable
from dask.dataframe.utils import clear_known_categories

from hecache._base.disk import StrPath, local_path
from hecache._pandas.label_array import HiddenDtype
from hecache._pandas.label_scalars import require_comparable
from hecache._pandas.token_array import TokenDtype
from hecache._parquet import folder as parquet_folder
from hecache._parquet import reader as parquet_reader
from hecache._parquet import writer as parquet_writer
from hecache.dask._dispatch import any_protected, divert, is_encrypted


def _write_part(frame: pd.DataFrame, path: str, index: bool | None) -> None:
    """Atomic, so that of two runs of one task, either leaves a whole file of the same rows."""
    if not Path(path).parent.is_dir():
        reason = "a worker cannot see the folder; write to a file system that all of them share"
        raise FileNotFoundError(errno.ENOENT, reason, str(Path(path).parent))
    parquet_writer.write_batches(path, [frame], index=index)


def _holds_data_set(target: Path, overwrite: bool) -> bool:
    """Raises FileExistsError for anything that may not be replaced."""
    if not target.exists() or (target.is_dir() and not os.listdir(target)):
        return False
    if not target.is_dir() or not all(map(parquet_folder.PART.fullmatch, os.listdir(target))):
        reason = "this holds something other than a data set, and is never replaced"
        raise FileExistsError(errno.EEXIST, f"{reason}; choose another name", str(target))
    if not overwrite:
        reason = "a data set is already there; pass overwrite=True, or choose another name"
        raise FileExistsError(errno.EEXIST, reason, str(target))
    return True


def _publish(draft: Path, target: Path, overwrite: bool) -> None:
    if target.is_dir():
        shutil.copymode(target, draft)
    if not _holds_data_set(target, overwrite):
        draft.rename(target)
        return
    old = target.rename(draft.with_suffix(".old"))
    try:
        draft.rename(target)
    except BaseException:
        old.rename(target)
        raise
    shutil.rmtree(old)


def write(frame: Any, path: StrPath, index: bool | None, overwrite: bool) -> None:
    if not any_protected(frame):
        raise TypeError(
            "no column is encrypted, so the files would be all plaintext; save the table that "
            ".he.encrypt(key) returns, or use Dask's own to_parquet"
        )
    target = local_path(path).resolve()
    _holds_data_set(target, overwrite)
    # Only the optimised plan knows the number of partitions.
    parts, write_id = frame.to_delayed(), secrets.token_hex(8)
    names = [parquet_folder.part_name(number, len(parts), write_id) for number in range(len(parts))]
    draft = target.with_name(f".{target.name[:24]}.{write_id}.tmp")
    draft.mkdir(parents=True)
    try:
        task = dask.delayed(_write_part, pure=False)
        paths = [str(draft / name) for name in names]
        dask.compute(*(task(part, each, index) for part, each in zip(parts, paths, strict=True)))
        # A worker that died may have left half a file.
        for stray in set(os.listdir(draft)).difference(names):
            (draft / stray).unlink(missing_ok=True)
        parquet_folder.require_parts(target, os.listdir(draft), names)
        _publish(draft, target, overwrite)
    finally:
        shutil.rmtree(draft, ignore_errors=True)


def _encrypted_by_column(frame: pd.DataFrame) -> dict[Any, str]:
    def form(dtype: Any) -> str:
        if isinstance(dtype, TokenDtype):
            return f"tokenized with the domain {dtype.domain!r}"
        return "hidden" if isinstance(dtype, HiddenDtype) else "encrypted" * is_encrypted(dtype)

    return {label: form(dtype) for label, dtype in frame.dtypes.items()}


def _tokens_by_column(frame: pd.DataFrame) -> dict[Any, Any]:
    return {label: own.array for label, own in frame.items() if isinstance(own.dtype, TokenDtype)}


def _read_part(
    file: tuple[str, int, int],
    columns: list[Any],
    filters: Any,
    encrypted: dict[Any, str],
    tokens: dict[Any, Any],
) -> pd.DataFrame:
    """`file` has a size and a time too, so that Dask does not reuse what it read of an old one."""
    frame = parquet_reader.read_parquet(file[0], columns=columns, filters=filters)
    for label, found in _encrypted_by_column(frame).items():
        if found != encrypted[label]:
            raise TypeError(
                f"file {file[0]!r}: column {label!r} is {found or encrypted[label]} in only some "
                "of the files; encrypt it in all, or read them apart"
            )
    # A shuffle would part the tokens that cannot match, so that nothing else need notice them.
    for label, own in _tokens_by_column(frame).items():
        require_comparable([tokens[label]._column, own._column])
    return frame


def _empty_table(files: list[Path], columns: Any, filters: Any) -> pd.DataFrame:
    """From the first file with rows: one with none may not know the types of its objects."""
    for file in files:
        with parquet_reader.open_reader(file, columns, filters) as reader:
            table = reader.read([])
            if len(reader):
                break
    return clear_known_categories(table)


def read_parquet(path: StrPath, *, columns: Any = None, filters: Any = None) -> Any:
    """A Dask DataFrame with a partition for each file. It needs no key.

    A query reads only the columns that it uses, and verifies their checksums.

    Args:
        path: A folder that Dask's `.he.to_parquet` wrote, a folder of files that pandas'
            `.he.to_parquet` wrote, or one such file. Every worker must see it at this path.
        columns: The names of the columns to read; by default, all.
        filters: Conditions on clear columns, as for `he.read_parquet`.

    Raises:
        CorruptDataError: A part is missing or is from another write; or, on computing, is damaged.
    """
    files = parquet_folder.files(path)
    meta = _empty_table(files, columns, filters)
    stamped = [(str(file), (info := file.stat()).st_size, info.st_mtime_ns) for file in files]
    # dd.from_map would turn clear Decimals and dates into text.
    return new_collection(
        FromMapProjectable(
            func=_read_part,
            iterables=[stamped],
            columns=None,
            args=[],
            kwargs={
                "filters": filters,
                "encrypted": _encrypted_by_column(meta),
                "tokens": _tokens_by_column(meta),
            },
            columns_arg_required=True,
            user_meta=meta,
            label="read-encrypted",
        )
    )


def _refuse_dask_writer(original: Any, call: dict[str, Any]) -> Any:
    raise TypeError(
        "Dask's to_parquet would store blocks of ciphertext many times over, and leave the clear "
        "columns with no checksum; save the table with .he.to_parquet(path)"
    )


for _module in (dd, dask_parquet):
    divert(_module, "to_parquet", _refuse_dask_writer, any_protected)
