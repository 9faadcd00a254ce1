"""docs/reference/api.md has every public name with its signature, and no other."""

import dataclasses
import inspect
import re

import dask.dataframe as dd
import pandas as pd

import hecache as he
import hecache.dask
from tests.support import paths, public_api
from tests.support.optional import HAS_FLOWER

PAGE = paths.DOCS / "reference" / "api.md"


def signature(value):
    if not callable(value):
        return ""
    if inspect.isclass(value) and (
        issubclass(value, Exception) or value.__name__ in public_api.NOT_CONSTRUCTED
    ):
        return ""
    return public_api.signature(value)


def members(kind):
    names = set(public_api.attributes(kind))
    # The page gives fields and plain attributes with their class.
    names = {name for name in names if hasattr(kind, name)}
    if dataclasses.is_dataclass(kind):
        names -= {field.name for field in dataclasses.fields(kind)}
    return {f".{name}{signature(getattr(kind, name))}" for name in names}


def public_names():
    """Each name as the page spells it, with its members."""
    found = {"he.__version__": set()}
    for module in public_api.modules():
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
    sections = PAGE.read_text().split("\n## ")
    for names in (listed(each) for each in sections if HAS_FLOWER or not each.startswith("Flower")):
        owners = names & missing.keys()
        assert names == owners.union(*map(missing.pop, owners))
    assert missing == {}
