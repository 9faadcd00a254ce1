"""The layers are one-way. Their order is read from docs/development/architecture.md."""

import ast
import graphlib
import importlib.util
import re
from pathlib import Path

import pytest

from tests.support.paths import ROOT

pytestmark = pytest.mark.once

CPP, PACKAGE = ROOT / "cpp", ROOT / "src" / "hecache"

# A library's headers or modules, and the only folders that may use them.
CONFINED_HEADERS = {
    r"gmp(xx)?\.h": ("hecache/bigint/", "tests/"),
    r"(pybind11/|numpy/|python[\d.]*/|Python\.h).*": (
        "bindings/",
        "adapters/gil",
        "adapters/openfhe/",
    ),
    r"(mysql|mariadb).*\.h": ("tests/",),
}
TABLE_LIBRARIES = {"pandas", "pyarrow"}


def rows_under(heading):
    """The row of each name in the first column of a table."""
    page = (ROOT / "docs" / "development" / "architecture.md").read_text()
    section = page.split(f"### {heading}\n")[1].split("\n#")[0]
    cells = re.findall(r"^\| (`.*?) \|", section, re.MULTILINE)
    return {name: row for row, cell in enumerate(cells) for name in re.findall("`(.*?)`", cell)}


CPP_ROWS, PYTHON_ROWS = rows_under("C++"), rows_under("Python")


def may_use(rows, user, used):
    return user == used or rows[used] < rows[user]


def cpp_layer(path):
    """The folder of a scheme or an adapter is a layer. Others belong to the one around them."""
    parts = Path(path).parent.parts
    depth = {"hecache": 3 if "schemes" in parts else 2, "adapters": 2}.get(parts[0], 1)
    return "/".join(parts[:depth])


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
    yield from (f"{path}:{line} {fault}" for line, fault in reaches_up(user, ast.parse(text)))


def reaches_up(layer, tree):
    """Uses of `.he` from below it, and attributes that are set on what hecache's modules export."""
    ours = {
        alias.asname or alias.name
        for node in ast.walk(tree)
        if isinstance(node, ast.ImportFrom) and (node.level or node.module.startswith("hecache"))
        for alias in node.names
    }
    is_low = PYTHON_ROWS[layer] < PYTHON_ROWS["_pandas"]
    for node in ast.walk(tree):
        if is_low and "he" in (getattr(node, "attr", None), getattr(node, "value", None)):
            yield node.lineno, "uses .he"
        owners = [each.value for each in getattr(node, "targets", ()) if hasattr(each, "attr")]
        if isinstance(node, ast.Call) and ast.unparse(node.func) == "setattr":
            owners = node.args[:1]
        for owner in map(ast.unparse, owners):
            if owner.partition(".")[0] in ours:
                yield node.lineno, f"sets an attribute of {owner}"


def circle(files):
    """Modules of one layer that import each other, however indirectly, or None."""
    modules = {
        f"hecache.{path.removesuffix('.py').replace('/', '.')}": path
        for path in files
        if not path.endswith("__init__.py")
    }
    graph = {
        module: {
            used
            for name in imports(path, files[path])
            for used in (name, name.rpartition(".")[0])
            if used in modules
        }
        for module, path in modules.items()
    }
    try:
        graphlib.TopologicalSorter(graph).prepare()
    except graphlib.CycleError as error:
        return error.args[1]
    return None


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
    assert set(map(layer, files)) == set(rows), (
        "docs/development/architecture.md must list every layer"
    )
    assert [fault for path, text in files.items() for fault in faults(path, text)] == []


@pytest.mark.parametrize(
    ("path", "text"),
    [
        ("hecache/base/a.cpp", '#include "hecache/ring/ring.hpp"'),
        ("hecache/base/a.cpp", '#include "../ring/ring.hpp"'),
        ("hecache/schemes/a.hpp", '#include "hecache/schemes/bgv/bgv.hpp"'),
        ("hecache/schemes/ckks/a.cpp", '#include "hecache/schemes/bgv/bgv.hpp"'),
        ("hecache/sql/a.cpp", '#include "adapters/mysql/abi.hpp"'),
        ("hecache/sql/a.cpp", "#include <mysql/mysql.h>"),
        ("hecache/columns/a.cpp", "#include <pybind11/pybind11.h>"),
        ("hecache/columns/a.cpp", "mpz_neg(a.raw(), a.raw());"),
        ("bindings/a.cpp", "#include <gmp.h>"),
        ("_column/a.py", "def f():\n    from hecache import _unpickle"),
        ("_column/a.py", "from .._pandas import array"),
        ("_column/a.py", "import pandas as pd"),
        ("_pandas/a.py", "import hecache as he"),
        ("_pandas/a.py", "from hecache import keygen"),
        ("_keys/a.py", "def f(value):\n    return value.he.decrypt()"),
        ("_keys/a.py", "hasattr(value, 'he')"),
        ("_pandas/a.py", "from hecache._column.number import A\nA.method = None"),
        ("_pandas/a.py", "from hecache._column import number\nsetattr(number.A, 'method', None)"),
        ("adapters/openfhe/a.cpp", '#include "bindings/bindings.hpp"'),
        ("sql/a.py", "importlib.import_module('hecache.dask')"),
    ],
)
def test_a_breach_is_found(path, text):
    faults = python_faults if path.endswith(".py") else cpp_faults
    assert len(list(faults(path, text))) == 1


def test_the_parts_of_sql_use_only_earlier_rows():
    rows, files = rows_under("SQL"), sources(PACKAGE, "sql/**/*.py")
    layers = {path: python_layer(path.removeprefix("sql/")) for path in files}
    assert set(layers.values()) == set(rows)
    for path, text in files.items():
        for name in imports(path, text):
            if name.startswith("hecache.sql."):
                assert may_use(rows, layers[path], name.split(".")[2]), f"{path} imports {name}"


def test_only_its_own_folder_names_an_engine():
    pattern = re.compile(
        r"""["'](duckdb|sqlite|mysql)["']|^(import|from) (duckdb|sqlite3|pymysql)""", re.M
    )
    found = [
        path for path, text in sources(PACKAGE / "sql", "*.py").items() if pattern.search(text)
    ]
    assert [path for path in found if not path.startswith("_engines/")] == []


def test_no_modules_import_each_other():
    files = sources(PACKAGE, "*.py")
    assert circle(files) is None


def test_a_circle_is_found():
    files = {
        "_pandas/a.py": "from hecache._pandas.b import B",
        "_pandas/b.py": "def f():\n    from hecache._pandas import a",
    }
    assert set(circle(files)) == {"hecache._pandas.a", "hecache._pandas.b"}


def test_only_compat_reads_the_stack_and_names_the_inside_of_pandas():
    pattern = re.compile(
        r"_getframe|_current_frames|inspect\.stack|\b(pandas|pd)\.(core|io|_libs)\b"
    )
    found = [path for path, text in sources(PACKAGE, "*.py").items() if pattern.search(text)]
    assert found == ["_pandas/compat.py"]


def test_tests_share_only_through_support():
    for path, text in sources(ROOT / "tests", "*.py").items():
        own = [name for name in imports(path, text) if name.startswith(("tests.", "test_"))]
        assert all(name.startswith("tests.support.") for name in own), path
