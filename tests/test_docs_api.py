"""docs/api.md has every public name with its signature, and no other."""

import dataclasses
import importlib
import inspect
import pkgutil
import re
from pathlib import Path

import dask.dataframe as dd
import pandas as pd

import hecache as he
import hecache.dask

PAGE = Path(__file__).parent.parent / "docs" / "api.md"
NOT_CONSTRUCTED = {"Database", "EncryptedNumber", "OverflowSum", "PublicKey", "Result", "SecretKey"}
# pandas' JSON writer calls this, and is refused.
HOOKS = {"toDict"}


def signature(value):
    if not callable(value):
        return ""
    if inspect.isclass(value) and (
        issubclass(value, Exception) or value.__name__ in NOT_CONSTRUCTED
    ):
        return ""
    parameters = inspect.signature(value).parameters.values()
    bare = [each.replace(annotation=each.empty) for each in parameters if each.name != "self"]
    return str(inspect.Signature(bare))


def members(kind):
    own = [base for base in kind.__mro__ if base.__module__.startswith("hecache")]
    names = {name for base in own for name in vars(base) if not name.startswith("_")} - HOOKS
    if dataclasses.is_dataclass(kind):
        names -= {field.name for field in dataclasses.fields(kind)}
    return {f".{name}{signature(getattr(kind, name))}" for name in names}


def modules(package):
    yield package
    for module in pkgutil.iter_modules(getattr(package, "__path__", [])):
        # The loadable functions in hecache/sql only look like extension modules.
        if not module.name.startswith(("_", "hecache_")):
            yield from modules(importlib.import_module(f"{package.__name__}.{module.name}"))


def public_names():
    """Each name as the page spells it, with its members."""
    found = {"he.__version__": set()}
    for module in modules(he):
        for name in module.__all__:
            value = getattr(module, name)
            if inspect.ismodule(value) or (module is not he and value is vars(he).get(name)):
                continue
            spelling = f"{module.__name__.replace('hecache', 'he')}.{name}{signature(value)}"
            found[spelling] = members(value) if inspect.isclass(value) else set()
    for prefix, library in (("", pd), ("dd.", dd)):
        for kind in ("Series", "DataFrame"):
            found[f"{prefix}{kind}.he"] = members(getattr(library, kind).he)
    return found


def listed(section):
    """The names in the first column of a section's table, with powers of two written out."""
    cells = " ".join(re.findall(r"^\| (`.*?`) \|", section, re.MULTILINE))
    cells = re.sub(r"2\*\*(\d+)", lambda power: str(2 ** int(power[1])), cells)
    return set(re.findall(r"`(.*?)`", cells))


def test_the_page_matches_the_package():
    missing = public_names()
    for names in map(listed, PAGE.read_text().split("\n## ")):
        owners = names & missing.keys()
        assert names == owners.union(*map(missing.pop, owners))
    assert missing == {}
