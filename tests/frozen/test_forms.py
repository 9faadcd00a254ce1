"""The rarer forms of version 2 still open."""

import pickle
import shutil

import pandas as pd
import pytest

import hecache as he
from hecache import _core
from tests.support.paths import FROZEN

FOLDER = FROZEN / "v2" / "forms"


def unpickle(name):
    return pickle.loads((FOLDER / f"{name}.pickle").read_bytes())


@pytest.fixture(scope="module")
def frozen_key():
    return he.load_key(FROZEN / "v1" / "secret.key")


def test_pickles_of_hidden_values_and_tokens(frozen_key):
    hidden, tokens = unpickle("labels")
    for array, value, dtype in (hidden, tokens):
        assert pd.Series(array).he.decrypt(frozen_key).tolist() == ["ops", None, "lab"]
        assert frozen_key.decrypt(value) == "ops"
        assert dtype == array.dtype
    assert tokens[1] == frozen_key.token("ops", "dept")


def test_the_pickle_of_an_evaluation_key():
    stored = (FROZEN / "v2" / "evaluation" / "digits-evaluation.key").read_bytes()
    assert _core.write_evaluation_key(unpickle("evaluation-key")._key) == stored


def test_a_formula_that_rounds_away_from_zero(frozen_key):
    assert b'"round away"' in (FOLDER / "rounded.pickle").read_bytes()
    assert frozen_key.decrypt(unpickle("rounded")).tolist() == [3, -3, 2]


@pytest.mark.once
def test_a_locked_party(tmp_path):
    he.load_key(FOLDER / "locked.state", passphrase="north").save(tmp_path / "state")
    expected = (FROZEN / "v2" / "threshold" / "north.state").read_bytes()
    assert (tmp_path / "state").read_bytes() == expected


def test_a_table_opens_under_another_import_of_its_key(tmp_path):
    """Each import has its own public key, on which no signature or order code may depend."""
    files = (FROZEN / "openfhe-1.6" / f"bgv-{name}.bin" for name in ("context", "secret"))
    key = he.openfhe.import_key(*(file.read_bytes() for file in files))
    shutil.copyfile(FOLDER / "imported.sqlite", tmp_path / "t.db")
    with he.sql.connect(f"sqlite:///{tmp_path}/t.db", key) as db:
        assert db.execute("DELETE FROM staff WHERE born = '1990-05-17'") == 1
        assert db.query("SELECT id FROM staff WHERE born < '1980-01-01'")["id"].tolist() == [1]
