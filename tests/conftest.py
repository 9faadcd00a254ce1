import warnings

import pytest
from hypothesis import HealthCheck, settings

import hecache as he

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=60,
    suppress_health_check=[HealthCheck.too_slow],
)
settings.load_profile("seeded")

# A scheme joins every contract test by a line here.
EXACT_SCHEMES = {
    "bgv": he.BGV,
    "paillier": lambda: he.Paillier(bits=2048),
    "fahe1": he.FAHE1,
    "fahe2": he.FAHE2,
}


@pytest.fixture(autouse=True)
def private_config(tmp_path, monkeypatch):
    """No test reads or creates the user's own default key."""
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path / "config"))
    monkeypatch.delenv("HECACHE_KEY", raising=False)


@pytest.fixture(scope="session")
def key():
    return he.keygen()


@pytest.fixture(
    scope="session",
    params=[pytest.param(n, marks=() if n == "bgv" else pytest.mark.once) for n in EXACT_SCHEMES],
)
def exact_scheme(request):
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "FAHE. is experimental", he.InsecureSchemeWarning)
        return EXACT_SCHEMES[request.param]()


@pytest.fixture(scope="session")
def exact_key(exact_scheme):
    """A secret key of each exact scheme."""
    return exact_scheme.keygen()


@pytest.fixture(scope="session")
def other_exact_key(exact_scheme):
    return exact_scheme.keygen()


@pytest.fixture(scope="session")
def encrypting_key(exact_scheme, exact_key):
    """What an owner would hand out to encrypt under `exact_key`."""
    return exact_key if isinstance(exact_scheme, he.FAHE1 | he.FAHE2) else exact_key.public
