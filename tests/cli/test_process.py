"""The installed program: its manual, help, signals, pipes, terminal and demo."""

import os
import re
import shutil
import signal
import subprocess
import sys
import time
from decimal import Decimal
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import hecache as he
from hecache._cli import console, demo
from hecache._pandas.accessors import SeriesAccessor
from hecache.reproduce._harness import tpch
from tests.support import paths

pytestmark = pytest.mark.once

PROGRAM = Path(sys.executable).with_name("hecache")
MANUAL = paths.DOCS / "guide" / "command-line.md"


@pytest.fixture
def large(run, key):
    frame = pd.DataFrame({"g": np.arange(300_000) % 7, "x": np.arange(300_000)})
    frame.he.encrypt(key, columns="x").he.to_parquet("t.parquet")


def test_the_manual(run):
    """Its shell blocks run in order, and print its csv blocks."""
    blocks = re.findall(r"^```(sh|csv)\n(.*?)^```", MANUAL.read_text(), re.DOTALL | re.MULTILINE)
    script, printed = ("".join(t for k, t in blocks if k == kind) for kind in ("sh", "csv"))
    name, content, commands = re.fullmatch(
        r"(?s)cat > (\S+) <<'END'\n(.*)END\n(.*)", script
    ).groups()
    Path(name).write_text(content)
    for each in ("owner.key", "owner.pub"):
        Path(each).unlink()
    lines = [line.partition("  #")[0] for line in commands.splitlines() if line]
    output = "".join(run(line.removeprefix("hecache ")).out for line in lines)
    assert printed and output.startswith(printed)


def test_help_does_without_pandas():
    environment = os.environ | {"PYTHONPROFILEIMPORTTIME": "1"}
    command = [PROGRAM, "encrypt", "--help"]
    done = subprocess.run(command, env=environment, capture_output=True, text=True, check=True)
    imported = {line.split()[-1] for line in done.stderr.splitlines()}
    assert "typer" in imported and not imported & {"numpy", "pandas"}
    assert "--columns" in done.stdout


@pytest.mark.parametrize(
    "name", ["", "keygen", "encrypt", "sql", "query", "decrypt", "info", "demo"]
)
def test_help_has_examples(run, name):
    assert re.search(rf"Examples:\s+hecache {name}", run(f"{name} -h").out)
    assert "--help" in run(f"{name} --nonsense", 2).err


@pytest.mark.once
def test_a_closed_pipe(large):
    command = [PROGRAM, "decrypt", "t.parquet", "--key", "owner.key"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        assert process.stdout.readline().strip() == b"g,x"
        process.stdout.close()
        assert process.stderr.read() == b"" and process.wait() == 141


@pytest.mark.once
@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_leaves_nothing(large, tmp_path, number):
    (scratch := tmp_path / "scratch").mkdir()
    with subprocess.Popen(
        [PROGRAM, "query", "t.parquet", "SELECT SUM(x) FROM t GROUP BY g", "-o", "a.parquet"],
        env=os.environ | {"TMPDIR": str(scratch)},
        stderr=subprocess.PIPE,
        # A background job of a shell inherits SIGINT as ignored.
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as process:
        while not list(scratch.glob("*/*.db")) and process.poll() is None:
            time.sleep(0.005)
        process.send_signal(number)
        assert process.stderr.read() == b"" and process.wait() == 128 + number
    assert os.listdir(scratch) == []
    assert sorted(os.listdir()) == ["owner.key", "owner.pub", "t.parquet"]


def test_progress_is_for_terminals(run, payroll, monkeypatch):
    monkeypatch.setattr(console, "_QUIET_SECONDS", 0)
    quiet = run("info payroll.parquet")
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    watched = run("info payroll.parquet")
    assert quiet.err == "" and "Checking payroll.parquet" in watched.err
    assert watched.out == quiet.out


def test_demo(run, monkeypatch, tmp_path):
    monkeypatch.setenv("HECACHE_CACHE", str(tmp_path))
    monkeypatch.setattr(shutil, "which", lambda *_, **__: None)
    assert "hecache[reproduce]" in run("demo", 1).err
    np.save(tmp_path / "l_extendedprice.npy", [115, 29, 1999])
    np.save(tmp_path / "l_orderkey.npy", [7, 3])
    with pytest.raises(he.Error, match="3 prices and 2 order keys"):
        demo.run()
    np.save(tmp_path / "l_orderkey.npy", [7, 3, 7])
    monkeypatch.setattr(tpch, "PRICE_TOTAL", tpch.from_cents(2143))
    out = run("demo").out
    assert "Decimal('21.43'), is exact" in out
    assert 'ms  totals = table.groupby("l_orderkey")' in out
    assert out.endswith("The totals of all 2 orders equal exact integer arithmetic.\n")


@pytest.mark.parametrize(
    "spoil",
    [lambda totals: totals.add([0, Decimal("0.01")]), lambda totals: totals.set_axis([3, 8])],
    ids=["a cent", "a label"],
)
def test_demo_refuses_wrong_totals(monkeypatch, tmp_path, spoil):
    monkeypatch.setenv("HECACHE_CACHE", str(tmp_path))
    np.save(tmp_path / "l_extendedprice.npy", [115, 29, 1999])
    np.save(tmp_path / "l_orderkey.npy", [7, 3, 7])
    monkeypatch.setattr(tpch, "PRICE_TOTAL", tpch.from_cents(2143))
    decrypt = SeriesAccessor.decrypt

    def decrypt_wrongly(self, key, exact=False):
        values = decrypt(self, key, exact=exact)
        return spoil(values) if exact else values

    monkeypatch.setattr(SeriesAccessor, "decrypt", decrypt_wrongly)
    with pytest.raises(he.Error, match="differ from exact arithmetic"):
        demo.run()
