"""The order of the tests, and what they share."""

import pytest


def pytest_collection_modifyitems(items):
    """Slow tests start first, and the longest of them before the rest, so that no worker ends the run alone."""
    items.sort(key=lambda item: (not item.get_closest_marker("longest"), not item.get_closest_marker("slow")))


@pytest.fixture(scope="session")
def warm_cache(tmp_path_factory, worker_id):
    """One step cache for all workers, for tests that build the same thing and are not about the cache."""
    base = tmp_path_factory.getbasetemp()
    return (base if worker_id == "master" else base.parent) / "warm-cache"
