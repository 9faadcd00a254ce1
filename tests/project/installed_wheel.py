"""A repaired wheel does the main job by itself. `make dist` runs this in a clean environment."""

import json
import re
import shutil
import subprocess
import sys
from importlib import metadata
from pathlib import Path

import pandas as pd

import hecache as he
from hecache.sql._engines.mysql import libraries as _libraries

PACKAGE = Path(he.__file__).parent
PAYROLL = pd.DataFrame({"dept": ["ops", "lab", "ops"], "salary": [5200.10, 6100.25, 4800.20]})
TOTALS = {"lab": 6100.25, "ops": 10000.30}
QUERY = "SELECT dept, SUM(salary) AS total FROM payroll GROUP BY dept ORDER BY dept"

# In a process of its own, like a server's, where nothing else has loaded GMP or OpenSSL.
LOAD = """
import ctypes, sys
library = ctypes.CDLL(sys.argv[1])
for name in sys.argv[2:]:
    getattr(library, name + "_init")
print(open("/proc/self/maps").read())
"""


def output(*command):
    process = subprocess.run(command, capture_output=True, text=True)
    assert process.returncode == 0, process.stderr
    return process.stdout


def check_environment():
    assert PACKAGE.is_relative_to(sys.prefix)
    assert not any(map(shutil.which, ["cc", "c++", "gcc", "g++", "clang", "cmake"]))
    assert "-manylinux_" in metadata.distribution("hecache").read_text("WHEEL")


def check_contents():
    manifest = json.loads((Path(__file__).parents[2] / "datasets/manifest.json").read_text())
    assert json.loads((PACKAGE / "reproduce/_manifest.json").read_text()) == manifest
    assert list(PACKAGE.glob("reproduce/_papers/*/*.csv"))
    names = {file.name for file in metadata.files("hecache")}
    assert {"py.typed", "_core.pyi", "NOTICE", "LGPL-3", "GPL-3", "Apache-2.0"} <= names
    assert "hecache authors" in metadata.distribution("hecache").read_text("licenses/LICENSE")


def check_pandas():
    for key in (he.keygen(), he.Paillier(bits=2048).keygen()):
        path = f"{key.id}.parquet"
        PAYROLL.he.encrypt(key.public, columns=["salary"]).he.to_parquet(path)
        totals = he.read_parquet(path).groupby("dept")["salary"].sum()
        assert totals.he.decrypt(key).to_dict() == TOTALS


def check_sqlite():
    with he.sql.connect("sqlite:///payroll.db", key=he.keygen()) as db:
        db.write("payroll", PAYROLL, encrypt=["salary"])
        assert db.query(QUERY).set_index("dept")["total"].to_dict() == TOTALS


def check_command():
    PAYROLL.to_excel("payroll.xlsx", index=False)
    output("hecache", "encrypt", "payroll.xlsx", "--columns", "salary", "-o", "payroll.parquet")
    output("hecache", "query", "payroll.parquet", QUERY, "-o", "answer.parquet")
    answer = output("hecache", "decrypt", "answer.parquet")
    assert answer.split() == ["dept,total", "lab,6100.25", "ops,10000.30"], answer


def assert_loads(library, functions, *, beside):
    maps = output(sys.executable, "-I", "-S", "-c", LOAD, library, *functions)
    for name in ("libgmp", "libcrypto"):
        folders = {Path(path).parent for path in re.findall(rf"/.*/{name}[-.].*", maps)}
        assert folders == {beside.resolve()}, (library, name, folders)


def check_libraries():
    """The module uses the wheel's GMP and OpenSSL, and a server uses the copies in plugin_dir."""
    assert_loads(he._core.__file__, [], beside=PACKAGE.parent / "hecache.libs")
    plugins = Path("plugins").absolute()
    plugins.mkdir()
    for path in _libraries.vendored():
        shutil.copy(path, plugins)
    for library in (_libraries.EVALUATION, _libraries.ENCRYPTION):
        path = plugins / f"{library.stem}.so"
        _libraries.place(path, library.read())
        assert_loads(path, library.functions, beside=plugins)


check_environment()
check_contents()
check_libraries()
check_pandas()
check_sqlite()
check_command()
