import pytest

from tests.support.shared_keys import two_of_three


@pytest.fixture(scope="session")
def shares():
    return two_of_three()


@pytest.fixture(scope="session")
def public(shares):
    return shares["north"].public
