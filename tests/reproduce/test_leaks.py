"""The tables of What leaks. Each method's own tests cover the demonstrations behind them."""

import inspect
import os
import sys

import pytest

from hecache.reproduce import leaks
from hecache.reproduce._leaks import layouts


@pytest.fixture(autouse=True)
def quick(monkeypatch):
    monkeypatch.setenv("HECACHE_REPRODUCE", "quick")


def test_no_demonstration_takes_a_key_or_a_ciphertext():
    for name in leaks.__all__:
        assert not inspect.signature(getattr(leaks, name)).parameters


def test_a_step_that_hecache_does_not_offer_is_labelled_a_model():
    table = leaks.silca_reuse().table
    found = dict(zip(table["form"], table["recovered"], strict=True))
    assert found == {"model": 12, "as published": 0, "repaired": 0}
    for result in (leaks.silca_refill(), leaks.fahe_terms(), leaks.slot_carry()):
        assert result.table["form"].unique().tolist() == ["model", "repaired"]


def test_only_the_order_index_gives_the_ages():
    read = leaks.order_index().table.groupby("form")["read"].mean()
    assert read["with the index"] == 1
    assert read["without it"] < 0.05


def test_one_lattice_finds_a_toy_key_only_with_the_papers_gamma():
    if not os.environ.get("CI"):
        pytest.importorskip("flint")
    result = leaks.fahe_parameters()
    rows = result.table[["formula", "gamma", "known pairs", "key found"]].to_numpy().tolist()
    assert rows == [["the paper's", 171, 33, True], ["tripled", 513, 33, False]]
    assert "lambda = 128" in result.left_out[0]


def test_a_missing_lattice_library_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "flint", None)
    result = leaks.fahe_parameters()
    assert result.table.empty
    assert "python-flint" in repr(result)


def test_a_group_that_is_not_full_gives_no_estimate():
    with pytest.raises(ValueError, match="do not fill a group"):
        layouts.group_lengths(True, [5], 100)


def test_frequencies_give_away_tokens_and_nothing_of_hidden_values():
    forms = dict(list(leaks.token_frequencies().table.groupby("form")))
    tokens, hidden = forms["tokenized"], forms["hidden"]
    assert tokens["ciphertext"].nunique() == 8 and tokens["right"].mean() > 0.85
    assert hidden["ciphertext"].is_unique and hidden["bytes"].nunique() == 1
    assert hidden["right"].tolist() == (hidden["type"] == "O+").tolist()
