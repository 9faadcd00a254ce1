"""Frozen hidden columns and tokens, opened by the library, and by their specification alone."""

import pytest

from hecache._column import hidden, tokens
from tests.support import label_specification as specification
from tests.support.label_columns import notes_and_values, to_bytes, tokenize
from tests.support.label_samples import FOLDER, KEYS, VALUES, WRAPPED, load_key
from tests.support.paths import FROZEN


def key_file(name):
    return (FROZEN / "v1" / KEYS[name]).read_bytes()


@pytest.mark.parametrize("name", KEYS)
def test_the_library(name):
    key = load_key(name)
    for form in ["tokens", "hidden"] + ["wrapped"] * (name in WRAPPED):
        data = (FOLDER / f"{name}-{form}").read_bytes()
        column = (tokens if form == "tokens" else hidden).from_bytes(data)
        assert notes_and_values(column, key) == ([b"N"], VALUES)
        assert to_bytes(column) == data
    # New tokens must match the stored ones.
    assert to_bytes(tokenize(VALUES, key)) == (FOLDER / f"{name}-tokens").read_bytes()


@pytest.mark.parametrize("name", KEYS)
def test_the_specification(name):
    found = specification.read_tokens((FOLDER / f"{name}-tokens").read_bytes(), key_file(name))
    assert found == ("bytes[object]", "dept", [b"N"], VALUES)
    found = specification.read_hidden((FOLDER / f"{name}-hidden").read_bytes(), key_file(name))
    assert found == ("bytes[object]", [b"N"], VALUES)


@pytest.mark.once
def test_the_specification_of_a_wrapped_key():
    found = specification.read_hidden((FOLDER / "bgv-wrapped").read_bytes(), key_file("bgv"))
    assert found == ("bytes[object]", [b"N"], VALUES)
