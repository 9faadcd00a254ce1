"""FStreche: its operation counts, what the published form shows, and its error."""

import pickle
import random

import pandas as pd
import pytest

import hecache as he
from hecache.caches import FStreche
from hecache.reproduce._leaks import caches as leaks
from tests.support.optional import require_openfhe

pytestmark = pytest.mark.filterwarnings("ignore::hecache.InsecureSchemeWarning")
both_forms = pytest.mark.parametrize("published", [False, True], ids=["repaired", "published"])


@pytest.fixture(scope="module")
def key():
    return FStreche().scheme().keygen()


def start(key, published=False, **settings):
    return he.Encryptor(
        key.public, FStreche(refill=False, unsafe_as_published=published, **settings)
    )


@pytest.mark.parametrize(
    ("published", "value", "places"),
    [(True, 104949.25, 8), (True, -7, 1), (True, 0, 1), (False, 1.5, 16), (False, 0, 10)],
)
def test_counts_match_the_paper(key, published, value, places):
    """One zero, and for each place two masks, two additions, a sign and a weight."""
    encryptor = start(key, published, buffer_length=1).fill()
    assert encryptor.stats.offline_encryptions == 20
    assert key.decrypt(encryptor.encrypt(value)) == pytest.approx(value, abs=1e-9)
    stats = encryptor.stats
    assert stats.hits + stats.misses == 1 + 2 * places
    assert stats.available == 20 - stats.hits
    assert stats.encryptions == stats.misses
    assert stats.additions == stats.multiplications == 2 * places


@both_forms
def test_only_the_published_form_shows_the_number_of_digits(published):
    traces = leaks.digit_traces(published, [7.0, 77.5, 7_777_777.125])
    distinct = traces[["multiplications", "stored error bound"]].nunique().tolist()
    assert distinct == ([3, 3] if published else [1, 1])


@both_forms
def test_zero_is_hidden(key, published):
    encryptor = start(key, published)
    first, second = (pickle.dumps(encryptor.encrypt(0)) for _ in range(2))
    assert first != second
    assert bytes(64) not in first


@pytest.mark.parametrize("places", [0, 2, 15])
@both_forms
def test_the_bound_covers_the_rounding(key, places, published):
    draw = random.Random(places)
    values = pd.Series([2.0**31, -9.999, 0.5, 0.005, draw.uniform(-1e7, 1e7), draw.random()])
    column = values.he.encrypt(start(key, published, fraction_digits=places))
    bound = column.he.info()["error_bound"]
    assert (column.he.decrypt(key) - values).abs().max() <= bound < 0.51 * 10**-places + 1e-9


@both_forms
def test_the_range_ends_at_the_last_digit(key, published):
    encryptor = start(key, published, digits=3, fraction_digits=1)
    assert key.decrypt(encryptor.encrypt(-999)) == -999
    assert key.decrypt(encryptor.encrypt(999.94)) == pytest.approx(999.9)
    for value in (1000, -999.96):
        with pytest.raises(he.CapacityError, match=r"range.*digits=10"):
            encryptor.encrypt(value)


def test_openfhe_needs_depth_for_the_weights():
    require_openfhe()
    with pytest.raises(he.CapacityError, match="depth=2"):
        start(he.openfhe.CKKS().keygen())


def test_bad_settings_are_refused():
    for settings in ({"digits": 0}, {"digits": 11}, {"fraction_digits": 16}):
        with pytest.raises(ValueError, match=next(iter(settings))):
            FStreche(**settings)
