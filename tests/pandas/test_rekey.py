"""`.he.rekey` keeps the values and the settings, and decrypts a piece at a time."""

from decimal import Decimal

import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal, assert_series_equal

import hecache as he
from hecache import _core
from hecache._column import hidden, rekey
from tests.support.label_tables import payroll, protect

SETTINGS = ["dtype", "rows", "nulls", "scale", "width_bits", "variance", "ciphertexts"]


@pytest.fixture(scope="module")
def new():
    return he.keygen()


@pytest.mark.parametrize(
    ("values", "options"),
    [
        (pd.Series([1, None, -3], dtype="Int16"), {}),
        (pd.Series([1.256, 2.5]), {"decimals": 2}),
        (pd.Series([1, 2]), {"bound": 2**80}),
        (pd.Series([1.5, 2, 7]), {"variance": True}),
        (pd.Series([1, 2, 3]), {"packed": False}),
        (pd.Series([Decimal("1.10"), Decimal(3)]), {}),
        (pd.Series([], dtype=float), {}),
    ],
)
def test_numbers_keep_their_settings(values, options, key, new):
    before = values.he.encrypt(key, **options)
    after = before.he.rekey(key, new.public)
    assert_series_equal(after.he.info()[SETTINGS], before.he.info()[SETTINGS])
    assert_series_equal(after.he.decrypt(new), before.he.decrypt(key))
    if options.get("variance"):
        assert new.decrypt(after.var()) == pytest.approx(values.var())


def test_between_schemes(key, exact_key):
    clear = payroll(4)
    there = protect(clear, key).he.rekey(key, exact_key)
    assert set(there.he.info().key_id) == {exact_key.id}
    assert_frame_equal(there.he.rekey(exact_key, key).he.decrypt(key), clear)


def test_approximate_floats_stay_approximate(key):
    old, new = he.CKKS().keygen(), he.CKKS().keygen()
    column = pd.Series([0.1, -2.5]).he.encrypt(old)
    after = column.he.rekey(old, new)
    bound = after.he.info()["error_bound"]
    assert bound >= column.he.info()["error_bound"]
    assert np.abs(after.he.decrypt(new) - [0.1, -2.5]).max() <= bound
    with pytest.raises(TypeError, match="approximate"):
        column.he.rekey(old, key)


def test_answers_and_their_labels(key, new):
    clear = payroll().dropna()
    table = protect(clear, key)
    wide = table.groupby(["emp", "dept"]).pay.sum().unstack()
    after = wide.he.rekey(key, new)
    assert_frame_equal(after.he.decrypt(new), wide.he.decrypt(key))
    assert new.token("ops", "dept") in after.columns
    counts = table.dept.value_counts().he.rekey(key, new)
    assert counts[new.token("ops", "dept")] == (clear.dept == "ops").sum()
    assert table.iloc[0].he.rekey(key, new).he.decrypt(new).tolist() == clear.iloc[0].tolist()


@pytest.mark.parametrize("shuffled", [False, True])
def test_only_a_piece_is_ever_clear(shuffled, key, new, monkeypatch):
    clear = payroll(10_000).assign(emp=range(10_000))
    table = protect(clear, key)
    if shuffled:
        clear, table = (each.sample(frac=1, random_state=0) for each in (clear, table))
    opened, decrypt_planes, reveal = [], _core.decrypt_planes, hidden.reveal
    with monkeypatch.context() as patch:
        patch.setattr(rekey, "PIECE_ROWS", 4096)
        patch.setattr(
            _core, "decrypt_planes", lambda *a: opened.append(len(a[1])) or decrypt_planes(*a)
        )
        patch.setattr(hidden, "reveal", lambda *a: opened.append(len(a[0])) or reveal(*a))
        after = table.he.rekey(key, new)
    assert max(opened) == 4096
    assert sum(opened) == 2 * len(clear)
    assert_frame_equal(after.he.decrypt(new), clear)
