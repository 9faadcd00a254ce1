import csv
import io
import shlex
from decimal import Decimal
from pathlib import Path
from typing import NamedTuple

import pandas as pd
import pytest

from hecache._cli import main


class Output(NamedTuple):
    out: str
    err: str

    @property
    def rows(self):
        return list(csv.reader(io.StringIO(self.out)))


@pytest.fixture
def run(capsys, tmp_path, monkeypatch, key):
    """Runs a command line in a folder that holds owner.key and owner.pub."""
    folder = tmp_path / "work"
    folder.mkdir()
    monkeypatch.chdir(folder)
    monkeypatch.delenv("HECACHE_PASSPHRASE", raising=False)
    key.save("owner.key")
    key.public.save("owner.pub")

    def files():
        return {each: each.read_bytes() for each in Path().iterdir() if each.is_file()}

    def run(line, status=0):
        before = files() if status else None
        with pytest.raises(SystemExit) as stop:
            main(shlex.split(line))
        out, err = capsys.readouterr()
        assert stop.value.code == status, err
        if status:
            assert out == "" and files() == before
        if status in (1, 2):
            assert err.startswith("hecache: ") and err.count("\n") == 1
        return Output(out, err)

    return run


@pytest.fixture
def payroll(run, key):
    frame = pd.DataFrame(
        {
            "id": ["007", "008", "009", "010"],
            "dept": ["ops", "lab", "ops", "ops"],
            "age": ["9", "41", "100", None],
            "fte": ["1", "0.5", "0.8", "1"],
            "salary": [Decimal(each) for each in ("5200.10", "6100.25", "4800.20", "0.01")],
            "bonus": pd.array([100, None, 300, 200], "Int64"),
        }
    )
    frame.he.encrypt(key.public, variance=True).he.to_parquet("payroll.parquet")
