"""Tables and columns of TPC-H, generated once by tpchgen-cli and then cached."""

import os
import shutil
import subprocess
import sysconfig
from collections.abc import Sequence
from decimal import Decimal
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
from numpy.typing import NDArray

from hecache.reproduce._harness.extra import missing
from hecache.reproduce._harness.files import cached

Integers = NDArray[np.int64]

TABLES = ("region", "nation", "supplier", "customer", "part", "partsupp", "orders", "lineitem")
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


def load_cents(table: str = "lineitem", column: str = "l_extendedprice") -> Integers:
    """Return a column of scale 1 in hundredths."""

    def write(staged: Path) -> None:
        np.save(staged, _cents(_generate(table, [column], 1, staged.parent)[column]))

    cents: Integers = np.load(cached(f"{column}.npy", write))
    return cents


def load_order_keys() -> Integers:
    """Return `l_orderkey` of scale 1, with its rows in the order of `load_cents()`."""

    def write(staged: Path) -> None:
        np.save(staged, _generate("lineitem", ["l_orderkey"], 1, staged.parent)[0].to_numpy())

    keys: Integers = np.load(cached("l_orderkey.npy", write))
    return keys


def from_cents(cents: int) -> Decimal:
    return Decimal(cents).scaleb(-2)


def load_lineitem(scale: float = 1) -> pd.DataFrame:
    """Return the columns that Q1 and Q6 read, with the decimals as the nearest floats."""

    def write(staged: Path) -> None:
        columns = _generate("lineitem", _QUERY_COLUMNS, scale, staged.parent)
        for i, field in enumerate(columns.schema):
            if pa.types.is_decimal(field.type):
                columns = columns.set_column(i, field.name, [_cents(columns[i]) / 100])
        pq.write_table(columns, staged)

    path = cached(f"lineitem-{scale:g}.parquet", write)
    flags = ["l_returnflag", "l_linestatus"]
    return pq.read_table(path, read_dictionary=flags).to_pandas(date_as_object=False)


def load_table(name: str, scale: float = 1) -> pd.DataFrame:
    """Return one of TABLES in Arrow's dtypes, with its decimals and dates as such."""
    folder = cached(f"tpch-{scale:g}", lambda staged: _run_generator(TABLES, scale, staged))
    table = pq.read_table(folder / f"{name}.parquet")
    # The generator holds text as views, which few of pandas' operations take.
    fields = [(f.name, pa.string() if f.type == pa.string_view() else f.type) for f in table.schema]
    return table.cast(pa.schema(fields)).to_pandas(types_mapper=pd.ArrowDtype)


def _cents(decimals: pa.ChunkedArray) -> Integers:
    cents: Integers = np.rint(decimals.cast("float64").to_numpy() * 100).astype(np.int64)
    return cents


def _generate(table: str, columns: list[str], scale: float, folder: Path) -> pa.Table:
    _run_generator([table], scale, folder)
    return pq.read_table(folder / f"{table}.parquet", columns=columns)


def _run_generator(tables: Sequence[str], scale: float, folder: Path) -> None:
    # A notebook's kernel often runs without its environment on the PATH.
    search = os.pathsep.join([sysconfig.get_path("scripts"), *os.get_exec_path()])
    generator = shutil.which("tpchgen-cli", path=search)
    if generator is None:
        raise missing("tpchgen-cli")
    names = ",".join(tables)
    options = ["-s", f"{scale:g}", f"--tables={names}", f"--output-dir={folder}"]
    process = subprocess.run([generator, "parquet", *options], capture_output=True, text=True)
    if process.returncode != 0:
        raise RuntimeError(f"tpchgen-cli could not generate {names}: {process.stderr.strip()}")
