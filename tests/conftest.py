import os
from pathlib import Path

import pytest
from hypothesis import settings

# Tests run side by side, and threads that spin while they wait would slow each other many times over.
os.environ["OMP_WAIT_POLICY"] = "PASSIVE"

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=50)
settings.load_profile("seeded")


def pytest_collection_modifyitems(items):
    """A test is also slow if it needs a finished workflow or real data. Slow files go first, to fill every worker."""
    for item in items:
        if {"finished", "real_data"} & set(item.fixturenames):
            item.add_marker("slow")
    items.sort(key=lambda item: item.path.parent.name != "workflow")


@pytest.fixture(scope="session", autouse=True)
def download_cache(tmp_path_factory):
    """Keeps what tests download from loopback servers out of the user's cache."""
    os.environ["AVCAP_CACHE"] = str(tmp_path_factory.mktemp("cache"))


@pytest.fixture(scope="session")
def real_data():
    """The folder of public clips and captions, which is not part of the project."""
    if not os.environ.get("AVCAP_TEST_DATA"):
        pytest.skip("AVCAP_TEST_DATA is not set")
    return Path(os.environ["AVCAP_TEST_DATA"]).resolve()
