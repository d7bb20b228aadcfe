import pytest

from tests.support.sshd import Dropbear, sshd


@pytest.fixture
def server(tmp_path):
    with sshd(tmp_path / "sshd") as running:
        yield running


@pytest.fixture
def dropbear(tmp_path):
    with sshd(tmp_path / "sshd", kind=Dropbear) as running:
        yield running


@pytest.fixture
def folder(tmp_path):
    path = tmp_path / 'a kit, "v1": é' / "kit"
    path.mkdir(parents=True)
    (path / "in.txt").write_text("input")
    return path
