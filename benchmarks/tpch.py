"""Columns of TPC-H, generated once by tpchgen-cli and kept under build/."""

import subprocess
import sysconfig
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from decimal import Decimal
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
from numpy.typing import NDArray

Integers = NDArray[np.int64]

LINEITEM_ROWS = 6_001_215
PRICE_TOTAL = Decimal("229577310901.20")

_QUERY_COLUMNS = [
    "l_quantity",
    "l_extendedprice",
    "l_discount",
    "l_tax",
    "l_returnflag",
    "l_linestatus",
    "l_shipdate",
]
_CACHE = Path(__file__).resolve().parent.parent / "build" / "tpch"


def load_cents(table: str = "lineitem", column: str = "l_extendedprice") -> Integers:
    """Return a two-place decimal column in hundredths."""
    path = _CACHE / f"{column}.npy"
    if not path.exists():
        with _generated(table, [column], 1, path) as (columns, staged):
            np.save(staged, _cents(columns[column]))
    cents: Integers = np.load(path)
    return cents


def from_cents(cents: int) -> Decimal:
    return Decimal(cents).scaleb(-2)


def load_lineitem(scale: float = 1) -> pd.DataFrame:
    """Return the columns that Q1 and Q6 read, with the decimals as the nearest floats."""
    path = _CACHE / f"lineitem-{scale:g}.parquet"
    if not path.exists():
        with _generated("lineitem", _QUERY_COLUMNS, scale, path) as (columns, staged):
            for i, field in enumerate(columns.schema):
                if pa.types.is_decimal(field.type):
                    columns = columns.set_column(i, field.name, [_cents(columns[i]) / 100])
            pq.write_table(columns, staged)
    flags = ["l_returnflag", "l_linestatus"]
    return pq.read_table(path, read_dictionary=flags).to_pandas(date_as_object=False)


def _cents(decimals: pa.ChunkedArray) -> Integers:
    cents: Integers = np.rint(decimals.cast("float64").to_numpy() * 100).astype(np.int64)
    return cents


@contextmanager
def _generated(
    table: str, columns: list[str], scale: float, path: Path
) -> Iterator[tuple[pa.Table, Path]]:
    """Yield the columns and a file to write, which then becomes `path` in one step."""
    generator = Path(sysconfig.get_path("scripts")) / "tpchgen-cli"
    if not generator.exists():
        raise SystemExit("tpchgen-cli is not installed; run `pip install --group data`")
    _CACHE.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=_CACHE) as folder:
        options = ["-s", f"{scale:g}", f"--tables={table}", f"--output-dir={folder}"]
        subprocess.run([generator, "parquet", *options], check=True)
        staged = Path(folder, path.name)
        yield pq.read_table(Path(folder, f"{table}.parquet"), columns=columns), staged
        staged.replace(path)
