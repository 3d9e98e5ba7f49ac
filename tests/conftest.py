import os
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

ROOT = Path(__file__).parents[1]

settings.register_profile(
    "quick",
    max_examples=25,
    derandomize=True,
    database=None,
    deadline=None,
    suppress_health_check=list(HealthCheck),
)
# `pytest --hypothesis-profile deep` tries other examples on every run, and prints how to repeat a failure.
settings.register_profile(
    "deep", settings.get_profile("quick"), max_examples=500, derandomize=False, print_blob=True
)
settings.load_profile("quick")


def pytest_configure(config):
    # Compiled samplers are shared between test processes, and kept out of the user's own cache.
    os.environ["XDG_CACHE_HOME"] = str(ROOT / ".pytest_cache" / "xdg")


@pytest.fixture(scope="session")
def shared():
    folder = ROOT.parent / "shared"
    if not folder.is_dir():
        pytest.skip("the folder of reference data, ../shared, is absent")
    return folder


@pytest.fixture(scope="session")
def examples():
    return ROOT / "specs"
