import os

import pytest

from tests.support import paths


@pytest.fixture(scope="session", autouse=True)
def quick_and_offline():
    """With HECACHE_DATA set, nothing is downloaded."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("HECACHE_REPRODUCE", "quick")
        own = paths.ROOT / "datasets"
        patch.setenv("HECACHE_DATA", os.environ.get("HECACHE_DATA") or str(own))
        yield
