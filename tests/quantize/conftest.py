import pytest

from edgekiln.sources.darknet.read import read_model
from tests.support import needs
from tests.support.calibration import scenes


@pytest.fixture(scope="session")
def demo():
    return read_model(needs.ROOT / "demo/shapes.cfg", needs.ROOT / "demo/shapes.weights")


@pytest.fixture(scope="session")
def pixels(demo):
    return scenes(demo, 2, 24)


@pytest.fixture(scope="session")
def unseen(demo):
    return scenes(demo, 3, 10)
