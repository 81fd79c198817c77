import os
from pathlib import Path

import pytest
from hypothesis import settings

os.environ["MPLBACKEND"] = "agg"

settings.register_profile("quick", derandomize=True, max_examples=30, deadline=None, database=None)
settings.load_profile("quick")

SHARED = Path(__file__).resolve().parents[2] / "shared" / "data"


@pytest.fixture(scope="session")
def shared():
    """The folder of reference data beside the checkout."""
    if not SHARED.is_dir():
        if os.environ.get("LIKELIEST_REQUIRE_SHARED"):
            pytest.fail("the reference data in ../shared is required here, and is absent")
        pytest.skip("the reference data in ../shared is absent")
    return SHARED
