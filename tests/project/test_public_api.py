"""A public name is kept for ever, so none comes or goes unnoticed."""

import difflib
import inspect
import re

import pytest

from tests.support import paths, public_api
from tests.support.optional import HAS_FLOWER

PINNED = paths.ROOT / "tests" / "public_api.txt"


def test_the_public_surface_is_the_pinned_one():
    text = PINNED.read_text()
    text = text if HAS_FLOWER else re.sub(r"(?m)(^hecache\.flower.*\n)+\n", "", text)
    pinned, found = text.splitlines(), public_api.lines()
    changes = "\n".join(difflib.unified_diff(pinned, found, "pinned", "found", n=0, lineterm=""))
    assert not changes, (
        f"{changes}\nA released line must keep working. Make a new name private, or pin it with "
        "`python -m tests.support.public_api > tests/public_api.txt`."
    )


@pytest.mark.parametrize("module", public_api.modules(), ids=lambda module: module.__name__)
def test_a_module_shows_only_what_it_exports(module):
    exported = {name for name in module.__all__ if not inspect.ismodule(getattr(module, name))}
    assert set(dict(public_api.exports(module))) == exported


@pytest.mark.parametrize("module", public_api.modules(), ids=lambda module: module.__name__)
def test_pickles_would_name_no_private_module(module):
    homes = {name: getattr(value, "__module__", "") for name, value in public_api.exports(module)}
    assert {name: home for name, home in homes.items() if "._" in home} == {}
