"""Expressions that reuse their own result stay as small as their rows' operands."""

import pickle
from fractions import Fraction

import numpy as np
import pandas as pd
import pytest

import hecache as he
from tests.support.processes import run_python

ROWS = 24


def masks(rows=ROWS):
    random = np.random.default_rng(18)
    return lambda: random.random(rows) < 0.5


def plain(seed, rows=ROWS):
    return pd.Series(np.random.default_rng(seed).integers(-1000, 1000, rows))


def terms(series):
    return len(series.array._column.values.terms)


def exactly(series, key):
    return [Fraction(each) for each in series.he.decrypt(key, exact=True)]


def rejoined(a):
    return pd.concat([a.iloc[:1], a.iloc[1:]])


# A round, and the most different slots that a row can have.
SHAPES = {
    "doubling": (lambda a, b, mask: (a + a, b), 1),
    "interest": (lambda a, b, mask: (a + a.where(mask(), 0) * Fraction(1, 100), b), 1),
    "thirds": (lambda a, b, mask: (a - a.where(mask(), 7) * Fraction(1, 3), b), 1),
    "masked": (lambda a, b, mask: (a * mask() + rejoined(a), b), 1),
    "coalesce": (lambda a, b, mask: (a + (a + b).where(mask()).fillna(a), b), 2),
    "two columns": (lambda a, b, mask: (a + b.where(mask(), a), b - a.where(mask(), b)), 2),
    "differences": (lambda a, b, mask: (a - a.shift(fill_value=0), b), ROWS),
    "mirror": (lambda a, b, mask: (2 * a + rejoined(a)[::-1].reset_index(drop=True), b), 2),
}


@pytest.mark.parametrize("rows", [1, ROWS])
@pytest.mark.parametrize("shape", SHAPES)
def test_rounds_stay_small_and_exact(exact_key, shape, rows):
    step, operands = SHAPES[shape]
    clear = [plain(seed, rows).map(Fraction) for seed in (1, 2)]
    hidden = [plain(seed, rows).he.encrypt(exact_key) for seed in (1, 2)]
    ours, theirs = masks(rows), masks(rows)
    for _ in range(14):
        hidden, clear = step(*hidden, ours), step(*clear, theirs)
        assert terms(hidden[0]) <= max(operands, 8 if rows == 1 else 4)
    assert exactly(hidden[0], exact_key) == clear[0].tolist()
    assert exactly(pickle.loads(pickle.dumps(hidden[0])), exact_key) == clear[0].tolist()
    assert exact_key.decrypt(hidden[0].sum(), exact=True) == clear[0].sum()


def test_no_rows(key):
    a = plain(1).he.encrypt(key).iloc[:0]
    for _ in range(12):
        a = a + rejoined(a)
    assert terms(a) <= 4
    assert key.decrypt(a.sum()) == 0


def test_squares_are_merged_too(key):
    clear, mask = plain(3), masks()
    hidden = clear.he.encrypt(key, variance=True)
    for _ in range(20):
        kept = mask()
        hidden, clear = (hidden + 3).where(kept, hidden), (clear + 3).where(kept, clear)
    assert len(hidden.array._column.squares.terms) <= 4
    assert key.decrypt(hidden.var()) == pytest.approx(clear.var(), rel=1e-12)


@pytest.mark.once
def test_the_error_bound_of_ckks_holds():
    key, mask = he.CKKS().keygen(), masks()
    floats = plain(4) / 7
    hidden, clear = floats.he.encrypt(key), floats.map(Fraction)
    for _ in range(30):
        kept = mask()
        hidden = hidden - hidden.where(kept, 0) * 0.25 + hidden
        clear = clear - clear.where(kept, 0) * Fraction(1, 4) + clear
    for ours, true in ((hidden, clear), (pd.Series([hidden.sum()]), [clear.sum()])):
        bound = ours.he.info()["error_bound"]
        assert 0 < bound < 1e-6 * max(map(abs, true))
        for found, wanted in zip(ours.he.decrypt(key), true, strict=True):
            assert abs(Fraction(found) - wanted) <= bound + abs(wanted) * 2.0**-52


@pytest.mark.once
def test_rows_that_became_null_still_count_as_carried():
    """Paillier cannot drop a slot, so the key holder can read the values behind those nulls."""
    key, kept = he.Paillier(bits=2048).keygen(), np.arange(ROWS) % 4 > 0
    x = plain(5).he.encrypt(key)
    merged = x
    for _ in range(3):
        merged = merged + merged.where(kept)
    for each in (merged, x + x * np.where(kept, 2.0, np.nan)):
        assert terms(each) == 1
        assert each.he.info()["carried_rows"] == ROWS // 4
    gaps = plain(5).where(kept).he.encrypt(key)
    assert (gaps + gaps * 2).he.info()["carried_rows"] == 0


@pytest.mark.once
def test_sixty_rounds_under_a_cap_on_memory():
    code = """
        import resource
        from pathlib import Path
        import numpy as np, pandas as pd
        import hecache as he

        key, random = he.keygen(), np.random.default_rng(6)
        cents = random.integers(0, 10**6, 10_000)
        a, exact = pd.Series(cents).he.encrypt(key), cents.astype(object)
        size = int(Path("/proc/self/statm").read_text().split()[0]) * resource.getpagesize()
        resource.setrlimit(resource.RLIMIT_AS, (size + 200 * 10**6,) * 2)
        for _ in range(60):
            mask = random.random(len(a)) < 0.5
            a, exact = a + a.where(mask, 0) * 0.01, exact * (100 + mask).astype(object)
        assert key.decrypt(a.sum() * 100**60, exact=True) == exact.sum()
    """
    run_python(code, env={"HECACHE_THREADS": "1"})


@pytest.mark.once
def test_nested_coalesce_in_sql(key):
    table = pd.DataFrame({"x": [1, 2, 3], "y": pd.array([40, None, -6])})
    nested = "x"
    for _ in range(20):
        nested = f"COALESCE({nested} + y, x)"
    with he.sql.connect("sqlite:///:memory:", key=key) as db:
        db.write("t", table, encrypt=["x", "y"])
        assert db.query(f"SELECT {nested} AS v FROM t")["v"].tolist() == [801, 2, -117]
