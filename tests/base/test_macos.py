"""The package's branches for macOS, on a Linux that is made to look like it."""

import pytest

from tests.support.processes import run_python

pytestmark = pytest.mark.once

# Dependencies are imported first, since they must know the real system.
DISGUISE = """
import builtins, ctypes, errno, fcntl, io, os, socket, stat, sys, types
from pathlib import Path
import duckdb, mysql_mimic, numpy, pandas as pd, pyarrow.parquet, pytest, sqlglot

def without_proc(real):
    def opener(path, *arguments, **options):
        if str(path).startswith(("/proc/", "/sys/")):
            raise FileNotFoundError(errno.ENOENT, "no such file", path)
        return real(path, *arguments, **options)
    return opener

def renameatx_np(source_folder, source, target_folder, target, flags):
    assert source_folder == target_folder == -2
    return libc.renameat2(-100, source, -100, target, {4: 1, 2: 2}[flags])

def fchmod(descriptor, mode, real=os.fchmod):
    assert not stat.S_ISSOCK(os.fstat(descriptor).st_mode)
    real(descriptor, mode)

libc, flushed = ctypes.CDLL(None, use_errno=True), []
ctypes.CDLL = lambda *_, **__: types.SimpleNamespace(renameatx_np=renameatx_np)
builtins.open = io.open = without_proc(io.open)
fcntl.F_FULLFSYNC, fcntl.fcntl = 51, lambda _, command: flushed.append(command)
socket.TCP_KEEPALIVE, os.fchmod = socket.TCP_KEEPIDLE, fchmod
del os.O_TMPFILE, os.sched_getaffinity, socket.TCP_KEEPIDLE
sys.platform = "darwin"
"""

PROGRAM = """
import hecache as he
from hecache._base import disk, memory
from hecache.reproduce._harness.machine import processor
from hecache.sql._proxy import server

assert memory.available_memory() == os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
assert processor() == f"{os.uname().machine}, {os.cpu_count()} cores"

key = he.keygen()
pd.DataFrame({"x": [4, 5]}).he.encrypt(key).he.to_parquet("[odd].parquet")
assert flushed == [51, 51]
total = he.sql.query("SELECT sum(x) AS x FROM t", {"t": Path("[odd].parquet")}, key=key)
assert total.x.tolist() == [9]

one, other = Path("one"), Path("other")
one.write_text("1"), other.write_text("2")
with pytest.raises(FileExistsError):
    disk._rename_to_new(one, other)
disk.exchange(one, other)
assert (one.read_text(), other.read_text()) == ("2", "1")

modes, listen = [], socket.socket.listen
socket.socket.listen = lambda own: (modes.append(os.stat("own.sock").st_mode & 0o777), listen(own))
with server.on_socket(Path("own.sock")):
    assert modes == [0o600]
"""


def test_files_queries_and_sockets_need_nothing_of_linux(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    run_python(DISGUISE + PROGRAM)
