import resource
import subprocess
import sys
from contextlib import contextmanager

import pytest

from edgekiln.store import download
from tests.support.http_server import serving


@pytest.fixture
def server(monkeypatch):
    monkeypatch.setattr(download, "BACK_OFF", (0, 0, 0))
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with serving() as running:
        yield running


@pytest.fixture
def full_disk():
    """A block in which the kernel refuses to let any file grow past 10 kB."""

    @contextmanager
    def limited():
        before = resource.getrlimit(resource.RLIMIT_FSIZE)
        resource.setrlimit(resource.RLIMIT_FSIZE, (10_000, before[1]))
        try:
            yield
        finally:
            resource.setrlimit(resource.RLIMIT_FSIZE, before)

    return limited


@pytest.fixture
def python():
    """Starts Python code in a process of its own, with Path imported."""
    started = []

    def start(code):
        command = [sys.executable, "-c", f"from pathlib import Path, PosixPath\n{code}"]
        started.append(subprocess.Popen(command, stdout=subprocess.PIPE, text=True))
        return started[-1]

    yield start
    for process in started:
        process.kill()
        process.communicate()
