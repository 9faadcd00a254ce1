"""Kernel sets, threads, interrupts and progress."""

import io
import pickle
import signal
import sys
import threading
import time

import numpy as np
import pandas as pd
import pytest

import hecache as he
from hecache._base import job as _job
from tests.support.processes import run_python


@pytest.fixture(scope="module")
def long_call():
    """Takes several seconds in the core, and little memory."""
    rows = 400_000
    groups = np.random.default_rng(0).integers(0, 300, rows)
    return pd.Series(np.arange(rows)).he.encrypt(he.CKKS().keygen()).groupby(groups).sum


class Stop(Exception):
    pass


def test_kernel_sets_read_each_others_ciphertexts(key, tmp_path):
    code = """
        import pickle, sys
        from pathlib import Path
        import numpy as np, pandas as pd, hecache as he

        key, path = he.load_key(sys.argv[1]), Path(sys.argv[2])
        column = pickle.loads(path.read_bytes())
        values = column.he.decrypt(key)
        assert key.decrypt(column[::3].sum(), exact=True) == values[::3].sum()
        path.write_bytes(pickle.dumps((values + 0.25).he.encrypt(key.public)))
        print(he.build_info()["isa"])
    """
    values = pd.Series(np.arange(-5000, 5000) / 4)
    key.save(tmp_path / "key")
    (path := tmp_path / "column").write_bytes(pickle.dumps(values.he.encrypt(key)))
    sets = he.build_info()["available_isas"]
    assert "portable" in sets
    for name in sets:
        process = run_python(code, tmp_path / "key", path, env={"HECACHE_ISA": name})
        assert process.stdout.strip() == name
    assert pickle.loads(path.read_bytes()).he.decrypt(key).equals(values + len(sets) / 4)


def test_an_unknown_kernel_set():
    code = """
        import hecache as he
        try:
            he.keygen()
        except ValueError as error:
            print(error)
    """
    message = run_python(code, env={"HECACHE_ISA": "sse9"}).stdout
    assert "HECACHE_ISA" in message
    assert "portable" in message


@pytest.mark.parametrize("threads", [1, 2, 7])
def test_any_number_of_threads(key, threads, monkeypatch):
    monkeypatch.setenv("HECACHE_THREADS", str(threads))
    values = pd.Series(np.arange(100_000))
    encrypted = values.he.encrypt(key.public)
    assert he.build_info()["threads"] == threads
    assert encrypted.he.decrypt(key).equals(values)
    assert key.decrypt(encrypted.sum()) == values.sum()


@pytest.mark.parametrize("setting", ["0", "-1", "many"])
def test_a_bad_number_of_threads(key, setting, monkeypatch):
    monkeypatch.setenv("HECACHE_THREADS", setting)
    with pytest.raises(ValueError, match="HECACHE_THREADS"):
        pd.Series([1]).he.encrypt(key)


@pytest.mark.parametrize("threads", ["1", "3"])
def test_ctrl_c_stops_a_long_call(key, long_call, threads, monkeypatch):
    monkeypatch.setenv("HECACHE_THREADS", threads)
    progress = []
    started = threading.Event()

    def observe(job, fraction):
        progress.append(fraction)
        started.set()

    def interrupt():
        # This thread can run only because the call has released the GIL.
        started.wait()
        time.sleep(0.01)
        signal.raise_signal(signal.SIGINT)

    monkeypatch.setattr(_job.Job, "__call__", observe)
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    threading.Thread(target=interrupt, daemon=True).start()
    try:
        with pytest.raises(KeyboardInterrupt):
            long_call()
    finally:
        signal.signal(signal.SIGINT, previous)
    assert max(progress) < 0.9
    assert key.decrypt(key.encrypt(1)) == 1


class Screen(io.StringIO):
    """Ends the call when the bar is drawn again."""

    def __init__(self, terminal):
        super().__init__()
        self.terminal = terminal

    def isatty(self):
        return self.terminal

    def write(self, text):
        if "%|" in text and "Summing" in self.getvalue():
            raise Stop
        return super().write(text)


@pytest.mark.parametrize("place", ["terminal", "notebook"])
def test_a_long_call_shows_progress(long_call, place, monkeypatch):
    monkeypatch.setattr(_job, "QUIET_SECONDS", 0)
    monkeypatch.setattr(sys, "stderr", Screen(place == "terminal"))
    if place == "notebook":
        monkeypatch.setitem(sys.modules, "ipykernel", object())
    with pytest.raises(Stop):
        long_call()


@pytest.mark.parametrize(("terminal", "quiet_seconds"), [(True, 3600), (False, 0)])
def test_no_bar_for_short_work_or_in_a_log(terminal, quiet_seconds, monkeypatch):
    monkeypatch.setattr(_job, "QUIET_SECONDS", quiet_seconds)
    monkeypatch.setattr(sys, "stderr", screen := Screen(terminal))
    monkeypatch.delitem(sys.modules, "ipykernel", raising=False)
    with _job.Job("Summing") as job:
        job(0.5)
    assert screen.getvalue() == ""


def test_exit_while_a_daemon_thread_reports_progress():
    code = """
        import threading, time
        import numpy as np, pandas as pd, hecache as he

        reporting = threading.Event()

        def report_for_ever(job, fraction):
            reporting.set()
            while True:
                time.sleep(0.001)  # gives up the GIL, as drawing a bar does

        def sum_for_ever(column=pd.Series(np.arange(400_000)).he.encrypt(he.CKKS().keygen())):
            while True:
                column.groupby(np.arange(400_000) % 400).sum()

        he._base.job.Job.__call__ = report_for_ever
        threading.Thread(target=sum_for_ever, daemon=True).start()
        reporting.wait()
    """
    assert run_python(code).stderr == ""
