"""Prints what is public, a name to a line, in the form of public_api.txt."""

import __future__

import dis
import importlib
import inspect
import itertools
import re
from pathlib import Path

import dask.dataframe as dd
import pandas as pd
import typer
from dask.dataframe.dask_expr._collection import Scalar

import hecache as he
from hecache import _cli, _core
from hecache.sql._engines.mysql import libraries as _libraries
from tests.support import paths
from tests.support.optional import HAS_FLOWER

# Users get these from a function or a method, so their constructors may change.
NOT_CONSTRUCTED = {
    "Database",
    "EncryptedNumber",
    "EncryptedTensor",
    "EvaluationKey",
    "OverflowSum",
    "Party",
    "PublicKey",
    "Result",
    "SecretKey",
    "Share",
}
# These only refuse a call from pandas: from its JSON writer, and from versions whose arrays sort.
HOOKS = {"sort", "toDict"}


def signature(function):
    """Without annotations, which name private types and print differently on each Python."""
    found = inspect.signature(function)
    parameters = [each.replace(annotation=each.empty) for each in found.parameters.values()]
    return str(inspect.Signature([each for each in parameters if each.name != "self"]))


def is_ours(value):
    return getattr(value, "__module__", "").partition(".")[0] == "hecache"


def assigned_to_self(method):
    for load, store in itertools.pairwise(dis.get_instructions(method)):
        # From Python 3.13, one instruction may load two variables.
        owner = load.argval[-1] if isinstance(load.argval, tuple) and load.argval else load.argval
        if store.opname == "STORE_ATTR" and owner == "self":
            yield store.argval


def attributes(kind):
    """The names that a class and its bases define or assign to `self`, less those of libraries."""
    names = set()
    for base in filter(is_ours, kind.__mro__):
        names |= {*vars(base), *inspect.get_annotations(base)}
        for method in filter(inspect.isfunction, vars(base).values()):
            names.update(assigned_to_self(method))
    return sorted(name for name in names - HOOKS if not name.startswith("_"))


def members(prefix, kind, skip=()):
    for name in attributes(kind):
        if name not in skip:
            value = getattr(kind, name, None)
            has_signature = inspect.isfunction(value) or inspect.ismethod(value)
            yield f"{prefix}.{name}{signature(value) if has_signature else ''}"


def modules():
    package = Path(he.__file__).parent
    paths = (path.relative_to(package.parent).with_suffix("") for path in package.rglob("*.py"))
    names = sorted(".".join(path.parts).removesuffix(".__init__") for path in paths)
    names = [name for name in names if HAS_FLOWER or name != "hecache.flower"]
    return [importlib.import_module(name) for name in names if "._" not in name]


def exports(module):
    """Every name without an underscore, whether it was meant to be there or was only imported."""
    for name, value in sorted(vars(module).items()):
        is_submodule = getattr(value, "__name__", "") == f"{module.__name__}.{name}"
        if not (name.startswith("_") or is_submodule or value is __future__.annotations):
            yield name, value


def describe(path, value):
    if inspect.isfunction(value):
        yield path + signature(value)
    elif not (inspect.isclass(value) and is_ours(value)):
        yield path
    elif issubclass(value, BaseException):
        yield f"{path}: {', '.join(base.__name__ for base in value.__bases__)}"
    else:
        yield path + ("" if value.__name__ in NOT_CONSTRUCTED else signature(value))
        yield from members(path, value)


def library():
    for module in modules():
        yield module.__name__
        for name, value in exports(module):
            yield from describe(f"{module.__name__}.{name}", value)
        yield ""


def reached():
    """Objects that users hold, though their classes are private."""
    for kind in (pd.Series, pd.DataFrame):
        yield from members(f"pandas.{kind.__name__}.he", kind.he)
    for kind in (dd.Series, dd.DataFrame):
        yield from members(f"dask.{kind.__name__}.he", kind.he)
    yield from members("dask.Scalar.he", Scalar.he.fget)
    encryptor = he.Encryptor(he.keygen())
    yield from members("Encryptor().stats", type(encryptor.stats))
    yield from members("paillier.experiment()", _core.PaillierExperiment)
    column = pd.Series([1]).he.encrypt(encryptor)
    yield from (f"pandas.Series.he.info()[{field!r}]" for field in dict(column.he.info()))
    # What pandas itself asks of an array or a dtype changes with its version.
    arrays = pd.arrays.IntegerArray, pd.arrays.NumpyExtensionArray, pd.arrays.ArrowExtensionArray
    yield from members("encrypted.array", type(column.array), set().union(*map(dir, arrays)))
    yield from members("encrypted.dtype", type(column.dtype), dir(pd.api.extensions.ExtensionDtype))
    yield ""


def commands(path, command):
    yield path
    for each in (each for each in command.params if not getattr(each, "hidden", False)):
        is_option = each.param_type_name == "option"
        words = ["/".join(each.opts + each.secondary_opts) if is_option else each.name.upper()]
        if is_option and not each.is_flag:
            words.append("VALUE")
        if each.required:
            words.append("(required)")
        elif each.default not in (None, False):
            words.append(f"(default {getattr(each.default, 'value', each.default)})")
        if each.envvar:
            words.append(f"(or {each.envvar})")
        yield " ".join([path, *words])
    for name, child in sorted(getattr(command, "commands", {}).items()):
        yield from commands(f"{path} {name}", child)


def named_elsewhere():
    """What programs reach by a name in a string."""
    yield from (f"hecache.build_info()[{field!r}]" for field in he.build_info())
    for library in _libraries.EVALUATION, _libraries.ENCRYPTION:
        yield from (f"SQL {name}()" for name in sorted(library.functions))
    root = paths.ROOT
    text = "".join(page.read_text() for page in root.glob("docs/**/*.md"))
    source = "".join(
        map(Path.read_text, [*root.glob("src/**/*.py"), *root.glob("cpp/hecache/**/*.cpp")])
    )
    documented = sorted(set(re.findall(r"HECACHE_[A-Z_]+", text)))
    yield from (f"${name}" for name in documented if f'"{name}"' in source)
    yield ""


def lines():
    app = typer.main.get_command(_cli.app)
    return [*library(), *reached(), *named_elsewhere(), *commands("$ hecache", app)]


if __name__ == "__main__":
    print(*lines(), sep="\n")
