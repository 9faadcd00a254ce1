"""The layers are one-way. Their order is read from the tables in docs/architecture.md."""

import ast
import importlib.util
import re
from pathlib import Path

import pytest

pytestmark = pytest.mark.once

ROOT = Path(__file__).parent.parent
CPP, PACKAGE = ROOT / "cpp", ROOT / "src" / "hecache"

# A library's headers or modules, and the only folders that may use them.
CONFINED_HEADERS = {
    r"gmp(xx)?\.h": ("hecache/bigint/", "tests/"),
    r"(pybind11/|numpy/|python[\d.]*/|Python\.h).*": ("bindings/",),
    r"(mysql|mariadb).*\.h": ("tests/",),
}
TABLE_LIBRARIES = {"pandas", "pyarrow"}


def rows_under(heading):
    """The row of each name in the first column of a table."""
    page = (ROOT / "docs" / "architecture.md").read_text()
    section = page.split(f"### {heading}\n")[1].split("\n#")[0]
    cells = re.findall(r"^\| (`.*?) \|", section, re.MULTILINE)
    return {name: row for row, cell in enumerate(cells) for name in re.findall("`(.*?)`", cell)}


CPP_ROWS, PYTHON_ROWS = rows_under("C++"), rows_under("Python")


def may_use(rows, user, used):
    return user == used or rows[used] < rows[user]


def cpp_layer(path):
    """A scheme's folder is a layer. Other folders are part of the layer that holds them."""
    parts = Path(path).parent.parts
    return "/".join(parts[: 1 if parts[0] != "hecache" else 3 if parts[1] == "schemes" else 2])


def cpp_faults(path, text):
    for header in re.findall(r'^\s*#\s*include\s*["<](.*?)[">]', text, re.MULTILINE):
        if ".." in header:
            yield f"{path} includes {header}; give its path from cpp/"
        elif (CPP / header).is_file() and not may_use(CPP_ROWS, *map(cpp_layer, (path, header))):
            yield f"{path} includes {header}"
        for pattern, folders in CONFINED_HEADERS.items():
            if re.fullmatch(pattern, header) and not path.startswith(folders):
                yield f"{path} includes {header}"
    # GMP is also within reach through bigint's own header.
    if not path.startswith(("hecache/bigint/", "tests/")) and re.search(r"\b(gmp|mp[nz])_\w", text):
        yield f"{path} calls GMP"


def imports(path, text):
    """Every dotted name that is imported, also inside functions and for type checking."""
    package = ".".join(("hecache", *Path(path).parent.parts))
    for node in ast.walk(ast.parse(text)):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            module = importlib.util.resolve_name("." * node.level + (node.module or ""), package)
            yield from (f"{module}.{alias.name}" for alias in node.names)
        elif isinstance(node, ast.Call) and ast.unparse(node.func).endswith("import_module"):
            yield from (each.value for each in node.args[:1] if isinstance(each, ast.Constant))


def python_layer(path):
    return Path(path).parts[0].partition(".")[0]


def python_faults(path, text):
    user = python_layer(path)
    for name in imports(path, text):
        top, used, *_ = *name.split("."), ""
        if top == "hecache":
            if not may_use(PYTHON_ROWS, user, used if used in PYTHON_ROWS else "__init__"):
                yield f"{path} imports {name}"
        elif top in TABLE_LIBRARIES and PYTHON_ROWS[user] < PYTHON_ROWS["_pandas"]:
            yield f"{path} imports {name}"


def sources(folder, *patterns):
    paths = sorted(path for pattern in patterns for path in folder.rglob(pattern))
    return {path.relative_to(folder).as_posix(): path.read_text() for path in paths}


@pytest.mark.parametrize(
    ("files", "rows", "layer", "faults"),
    [
        (sources(CPP, "*.cpp", "*.hpp"), CPP_ROWS, cpp_layer, cpp_faults),
        (sources(PACKAGE, "*.py", "*.pyi"), PYTHON_ROWS, python_layer, python_faults),
    ],
    ids=["cpp", "python"],
)
def test_each_layer_uses_only_earlier_rows(files, rows, layer, faults):
    assert set(map(layer, files)) == set(rows), "docs/architecture.md must list every layer"
    assert [fault for path, text in files.items() for fault in faults(path, text)] == []


@pytest.mark.parametrize(
    ("path", "text"),
    [
        ("hecache/base/a.cpp", '#include "hecache/ring/ring.hpp"'),
        ("hecache/base/a.cpp", '#include "../ring/ring.hpp"'),
        ("hecache/schemes/a.hpp", '#include "hecache/schemes/bgv/bgv.hpp"'),
        ("hecache/schemes/ckks/a.cpp", '#include "hecache/schemes/bgv/bgv.hpp"'),
        ("hecache/sql/a.cpp", '#include "mysql/abi.hpp"'),
        ("hecache/sql/a.cpp", "#include <mysql/mysql.h>"),
        ("hecache/columns/a.cpp", "#include <pybind11/pybind11.h>"),
        ("hecache/columns/a.cpp", "mpz_neg(a.raw(), a.raw());"),
        ("bindings/a.cpp", "#include <gmp.h>"),
        ("_column/a.py", "def f():\n    from hecache import _unpickle"),
        ("_column/a.py", "from .._pandas import array"),
        ("_column/a.py", "import pandas as pd"),
        ("_pandas/a.py", "import hecache as he"),
        ("_pandas/a.py", "from hecache import keygen"),
        ("sql/a.py", "importlib.import_module('hecache.dask')"),
    ],
)
def test_a_breach_is_found(path, text):
    faults = python_faults if path.endswith(".py") else cpp_faults
    assert len(list(faults(path, text))) == 1
