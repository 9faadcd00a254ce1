"""Columns of TPC-H at scale 1, generated once by tpchgen-cli and kept under build/."""

import subprocess
import sysconfig
import tempfile
from decimal import Decimal
from pathlib import Path

import numpy as np
import pyarrow.parquet as pq
from numpy.typing import NDArray

Integers = NDArray[np.int64]

LINEITEM_ROWS = 6_001_215
PRICE_TOTAL = Decimal("229577310901.20")

_CACHE = Path(__file__).resolve().parent.parent / "build" / "tpch"


def load_cents(table: str = "lineitem", column: str = "l_extendedprice") -> Integers:
    """Return a two-place decimal column in hundredths."""
    path = _CACHE / f"{column}.npy"
    if not path.exists():
        _generate(table, column, path)
    cents: Integers = np.load(path)
    return cents


def from_cents(cents: int) -> Decimal:
    return Decimal(cents).scaleb(-2)


def _generate(table: str, column: str, path: Path) -> None:
    generator = Path(sysconfig.get_path("scripts")) / "tpchgen-cli"
    if not generator.exists():
        raise SystemExit("tpchgen-cli is not installed; run `pip install --group data`")
    _CACHE.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=_CACHE) as folder:
        subprocess.run(
            [generator, "parquet", "-s", "1", f"--tables={table}", f"--output-dir={folder}"],
            check=True,
        )
        decimals = pq.read_table(Path(folder, f"{table}.parquet"), columns=[column])[column]
        staged = Path(folder, path.name)
        np.save(staged, np.rint(decimals.cast("float64").to_numpy() * 100).astype(np.int64))
        staged.replace(path)
