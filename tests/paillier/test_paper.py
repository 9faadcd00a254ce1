"""Ge and Zdonik's leaky layouts: their results, and what each one gives away."""

import math
import pickle
from decimal import Decimal
from fractions import Fraction

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import hecache as he
from hecache import _core
from hecache.reproduce._leaks import layouts as leaks

pytestmark = [pytest.mark.once, pytest.mark.filterwarnings("ignore::hecache.InsecureSchemeWarning")]

COLUMNS = {
    "runs": pd.Series([7, 7, 7, -2, -2, 7, 0, 0], index=list("abcdefgh"), name="x"),
    "prices": pd.Series([np.nan, 1.15, 1.15, np.nan, 0.29, 19.99, -3.5]),
    "unsigned": pd.Series([200, 3, 3, 255], dtype="uint8"),
    "extremes": pd.Series([2**63 - 1, -(2**63), 2**63 - 1]),
    "wide": pd.Series([10**30, 10**30, None, -1], dtype=object),
    "decimals": pd.Series([Decimal("0.10"), Decimal("0.10"), Decimal("-7.25")]),
    "nullable": pd.Series([True, None, True, False], dtype="boolean"),
    "nulls": pd.Series([None, None], dtype="Int64"),
    "one": pd.Series([5]),
    "empty": pd.Series([], dtype="int64"),
}


@pytest.fixture(scope="module")
def paillier():
    return he.Paillier(bits=2048).keygen()


def sent(value):
    return pickle.loads(pickle.dumps(value))


def exact_sum(series):
    return sum(
        Fraction(int(v) if isinstance(v, bool) else str(v)) for v in series.dropna().tolist()
    )


def overflow_groups(series, key, **options):
    return he.paillier.OverflowGroups(series, key, unsafe_as_published=True, **options)


def exponent_groups(series, key):
    return he.paillier.ExponentGroups(series, key, unsafe_as_published=True)


# Consent


@pytest.mark.parametrize(
    ("name", "leak"), [("OverflowGroups", "average"), ("ExponentGroups", "magnitude")]
)
def test_published_forms_need_consent_and_warn(paillier, name, leak):
    layout, column = getattr(he.paillier, name), pd.Series([1.5])
    with pytest.raises(ValueError, match=f"{leak}.*unsafe_as_published=True"):
        layout(column, paillier)
    with pytest.warns(he.InsecureSchemeWarning, match=leak) as caught:
        layout(column, paillier, unsafe_as_published=True)
    assert caught[0].filename == __file__


@pytest.mark.parametrize(
    ("name", "leak"), [("run_length", "neighbouring"), ("bitmap", "equal"), ("Deltas", "step")]
)
def test_codings_state_their_leak(key, name, leak):
    with pytest.warns(he.InsecureSchemeWarning, match=leak) as caught:
        getattr(he.paillier, name)(pd.Series([1]), key)
    assert caught[0].filename == __file__


# Coded columns


@pytest.mark.parametrize("name", COLUMNS)
@pytest.mark.parametrize("coding", ["run_length", "bitmap"])
def test_coded_series(key, coding, name):
    plain = COLUMNS[name]
    coded = sent(getattr(he.paillier, coding)(plain, key.public))
    pd.testing.assert_series_equal(coded.he.decrypt(key), plain)
    for where in (np.ones(len(plain), bool), np.arange(len(plain)) % 2 == 0):
        assert key.decrypt(coded[where].sum(), exact=True) == exact_sum(plain[where])


@pytest.mark.parametrize("name", COLUMNS)
def test_deltas(key, name):
    plain = COLUMNS[name]
    coded = sent(he.paillier.Deltas(plain, key.public))
    pd.testing.assert_series_equal(coded.decrypt(key), plain)
    assert key.decrypt(coded.sum(), exact=True) == exact_sum(plain)
    for where in (np.arange(len(plain)) % 2 == 0, np.zeros(len(plain), bool)):
        total, count = exact_sum(plain[where]), int(plain[where].count())
        assert key.decrypt(sent(coded.sum(where)), exact=True) == total
        mean = key.decrypt(coded.mean(where), exact=True)
        assert mean == Fraction(total, count) if count else math.isnan(mean)


def test_codings_under_paillier(paillier):
    rng = np.random.default_rng(1)
    plain = pd.Series(np.repeat(rng.integers(-(10**9), 10**9, 30), rng.integers(1, 9, 30)))
    where = rng.random(len(plain)) < 0.4
    totals = [
        he.paillier.run_length(plain, paillier.public)[where].sum(),
        he.paillier.bitmap(plain, paillier.public)[where].sum(),
        he.paillier.Deltas(plain, paillier.public).sum(where),
    ]
    assert [paillier.decrypt(each) for each in totals] == [plain[where].sum()] * 3


def test_codings_leak_equality_but_not_order():
    values = [90, 90, 10, 90, 50, 50]
    assert leaks.shared_slots(he.paillier.run_length, values) == [0, 0, 1, 2, 3, 3]
    assert leaks.shared_slots(he.paillier.bitmap, values) == [0, 0, 1, 0, 2, 2]
    assert leaks.shared_slots(None, values) == [0, 1, 2, 3, 4, 5]


def test_deltas_leak_the_width_of_the_steps():
    """Two columns of the same values, which ordinary encryption does not tell apart."""
    smooth, rough = leaks.sizes_by_order(False)
    assert smooth == rough
    smooth, rough = leaks.sizes_by_order(True)
    assert smooth < 0.75 * rough


# Exponent groups


def test_the_papers_float_example(paillier):
    plain = pd.Series([1.25 * 2**9, 1.5 * 2**12, 1.375 * 2**6], dtype="float32")
    column = sent(exponent_groups(plain, paillier.public))
    assert column.exponents.tolist() == [9, 9, 1]
    assert paillier.decrypt(column.sum(truncate=True)) == 6872
    assert paillier.decrypt(column.sum()) == 6872


def test_small_floats_vanish_only_when_asked(key):
    plain = pd.Series([2.0**30, -(2.0**30), 1.5, 1.5], dtype="float32")
    column = exponent_groups(plain, key.public)
    assert key.decrypt(column.sum()) == 3
    assert key.decrypt(column.sum(truncate=True)) == 0
    assert key.decrypt(column.mean(plain.abs() < 2, truncate=True)) == 1.5


@pytest.mark.parametrize(("width", "bits"), [(16, 10), (32, 23), (64, 52)])
@settings(max_examples=20)
@given(data=st.data())
def test_exponent_groups_against_fractions(key, width, bits, data):
    floats = st.floats(width=width, allow_infinity=False)
    rows = data.draw(st.lists(st.tuples(floats, st.booleans()), max_size=8))
    plain = pd.Series([value for value, _ in rows], dtype=f"float{width}")
    where = [bit for _, bit in rows]
    chosen = [Fraction(value) for value, bit in rows if bit and not math.isnan(value)]
    column = exponent_groups(plain, key.public)
    assert key.decrypt(sent(column.sum(where)), exact=True) == sum(chosen)

    largest = max(map(abs, chosen), default=0) or 1
    first = next(e for e in range(1017, -1100, -8) if Fraction(2) ** e <= largest)
    unit = Fraction(2) ** (first - bits)
    expected = sum(math.trunc(each / unit) for each in chosen) * unit
    assert key.decrypt(column.sum(where, truncate=True), exact=True) == expected


def test_exponent_groups_leak_magnitudes():
    seen = leaks.magnitudes(True, [0.0, 3e-7, -42.0, 9e15, np.nan])
    assert seen["at least"].isna().tolist() == [True, False, False, False, True]
    assert (seen["value"].abs() / seen["at least"]).dropna().between(1, 256).tolist() == [True] * 3


def test_an_ordinary_column_shows_one_range_for_all_rows():
    seen = leaks.magnitudes(False, [0.0, 0.03, -42.0, 9e6])
    assert seen["at most"].unique().tolist() == [pytest.approx(2**31 / 100)]


# Overflow groups


def test_the_papers_placement():
    """Slices of 25 that hold 18, 15, 10 and 22: an 8 goes to the second, and a 16 to none."""
    values = np.array([5, 8, 6, 1, 9, 2, 3, 11, 4, 5, 1, 10, 8, 16], dtype=np.uint64)
    places, starts = _core.place_in_groups(values, 4, 25)
    assert places.tolist() == [*range(12), 13, 16]
    assert starts.tolist() == [0, 4, 5]


@pytest.mark.parametrize(("slot_bits", "s"), [(8, 1), (16, 2), (32, 1), (64, 1)])
def test_overflow_groups_of_full_slots(paillier, slot_bits, s):
    key = paillier if s == 1 else he.Paillier(bits=2048, s=s).keygen()
    rng = np.random.default_rng(slot_bits)
    plain = pd.Series(rng.integers(0, 2**slot_bits, 600, dtype=np.uint64))
    plain.iloc[:2] = 2**slot_bits - 1
    column = sent(overflow_groups(plain, key.public, slot_bits=slot_bits))
    assert column.layout["group"].max() > 0
    pd.testing.assert_series_equal(column.decrypt(key), plain)
    assert sent(column.sum()).decrypt(key) == sum(plain.tolist())
    where = (column.layout["slice"] < 2) & (rng.random(600) < 0.8)
    assert sent(column.sum(where)).decrypt(key) == sum(plain[where].tolist())


@pytest.mark.parametrize("name", [name for name in COLUMNS if name not in ("extremes", "wide")])
def test_overflow_groups_of_any_type(paillier, name):
    plain = COLUMNS[name]
    column = sent(overflow_groups(plain, paillier, bias=8))
    pd.testing.assert_series_equal(column.decrypt(paillier), plain)
    for where in (np.ones(len(plain), bool), np.arange(len(plain)) % 2 == 1):
        total, count = exact_sum(plain[where]), int(plain[where].count())
        assert column.sum(where).decrypt(paillier, exact=True) == total
        mean = column.mean(where).decrypt(paillier, exact=True)
        assert mean == Fraction(total, count) if count else math.isnan(mean)


def test_overflow_groups_leak_the_average():
    seen = leaks.group_lengths(True, [500], 20_000).iloc[0]
    assert seen["estimate"] == pytest.approx(seen["true average"], rel=0.01)
    assert leaks.group_lengths(False, [5, 5000], 100)["rows in a group"].tolist() == [32, 32]


@pytest.mark.parametrize("published", [False, True])
def test_only_a_slot_without_guard_bits_carries(published):
    sums = leaks.weighted_sums(published, [1, 2**31], [[1, 1], [2, 1]])
    assert sums == [2**31 + 1, 2**31 + 2 + published]


def test_overflow_groups_refuse(paillier, key):
    with pytest.raises(he.CapacityError, match=r"'x', row 'd', is negative; pass bias="):
        overflow_groups(COLUMNS["runs"], paillier)
    with pytest.raises(he.CapacityError, match="row 1, does not fit 8 bits"):
        overflow_groups(pd.Series([255, 256]), paillier, slot_bits=8)
    with pytest.raises(ValueError, match="8, 16, 32 or 64"):
        overflow_groups(pd.Series([1]), paillier, slot_bits=24)
    with pytest.raises(ValueError, match=r"he\.Paillier"):
        overflow_groups(pd.Series([1]), key)

    column = overflow_groups(pd.Series([1, 2**31]), paillier)
    # The weights under which a slot would carry into its neighbour.
    with pytest.raises(TypeError, match="booleans"):
        column.sum([2, 1])
    with pytest.raises(he.WrongKeyError):
        column.sum().decrypt(key)
    stored = pickle.dumps(column)
    ciphertext = column._blocks.data.tobytes()
    with pytest.raises(he.CorruptDataError):
        pickle.loads(stored.replace(ciphertext, ciphertext[::-1]))


def test_bad_columns_and_predicates(key):
    with pytest.raises(TypeError, match="hold floats"):
        exponent_groups(pd.Series([1]), key)
    with pytest.raises(ValueError, match="row 1, is infinite"):
        exponent_groups(pd.Series([1, math.inf]), key)
    with pytest.raises(TypeError, match="expected a Series"):
        he.paillier.bitmap([1], key)
    with pytest.raises(TypeError, match="already encrypted"):
        he.paillier.run_length(pd.Series([1]).he.encrypt(key), key)

    column = he.paillier.Deltas(pd.Series([1, 20]), key)
    assert key.decrypt(column.sum(pd.array([None, True], dtype="boolean"))) == 20
    with pytest.raises(ValueError, match="each of the 2 rows"):
        column.sum([True])
    with pytest.raises(ValueError, match="another index"):
        column.sum(pd.Series([True, False], index=[1, 0]))


def test_info_says_that_a_coded_column_shows_equal_rows(key):
    for values, shows in [([5, 7, 5], True), ([5, 7, 9], False)]:
        visible = he.paillier.bitmap(pd.Series(values), key).he.info()["visible"]
        assert ("which rows share a value" in visible) == shows
