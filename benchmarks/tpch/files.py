"""The tables as Parquet files, encrypted and clear, in a folder that later runs can use again."""

import tempfile
from dataclasses import dataclass
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

import hecache as he
from benchmarks.tpch.queries import encrypted_among
from hecache.reproduce._harness import tpch

# The most that `.he.to_parquet` puts in a row group of rows that are in order.
_GROUP_ROWS = 2**19


@dataclass(frozen=True)
class Files:
    """Each table's file, by name. A table with no encrypted column has one file for both uses."""

    key: he.SecretKey
    encrypted: dict[str, Path]
    clear: dict[str, Path]


def prepare(folder: Path, scale: float, setting: str) -> Files:
    """Return the files of a setting, which are written unless `folder` has them already."""
    folder.mkdir(parents=True, exist_ok=True)
    if not (key_file := folder / "owner.key").exists():
        he.keygen().save(key_file)
    key = he.load_key(key_file)
    assert isinstance(key, he.SecretKey)
    if not (own := folder / f"{scale:g}-{setting}").exists():
        with tempfile.TemporaryDirectory(dir=folder) as scratch:
            (staged := Path(scratch, own.name)).mkdir()
            for name in tpch.TABLES:
                _write(staged, name, tpch.load_table(name, scale), setting, key)
            staged.rename(own)
    clear = {name: own / f"{name}.clear.parquet" for name in tpch.TABLES}
    encrypted = {name: path for name in clear if (path := own / f"{name}.parquet").exists()}
    return Files(key, clear | encrypted, clear)


def _write(folder: Path, name: str, frame: pd.DataFrame, setting: str, key: he.SecretKey) -> None:
    group_rows = _GROUP_ROWS
    if columns := encrypted_among(frame, setting):
        path = folder / f"{name}.parquet"
        frame.he.encrypt(key.public, columns=columns).he.to_parquet(path, index=False)
        group_rows = pq.read_metadata(path).row_group(0).num_rows
    # DuckDB reads decimals fastest from integers, which is how it writes them itself.
    pq.write_table(
        pa.Table.from_pandas(frame, preserve_index=False).replace_schema_metadata(),
        folder / f"{name}.clear.parquet",
        row_group_size=group_rows,
        store_decimal_as_integer=True,
    )
