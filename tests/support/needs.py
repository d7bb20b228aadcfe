"""What a test needs from the machine. A missing thing skips the test with a reason, but fails it in CI."""

import os
import shutil
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
DATA = Path(os.environ.get("EDGEKILN_TEST_DATA", ROOT.parent / "shared" / "data"))


def missing(reason):
    if os.environ.get("CI"):
        pytest.fail(f"{reason}, and no test may skip in CI")
    pytest.skip(reason)


def data(relative):
    """A file or folder of the reference data, which is kept outside the repository."""
    path = DATA / relative
    if not path.exists():
        missing(f"the reference data has no {relative} (set EDGEKILN_TEST_DATA)")
    return path


def data_cases(pattern):
    """Paths for `parametrize`, relative to the reference data. Without the data, one case that `data` skips."""
    return sorted(str(path.relative_to(DATA)) for path in DATA.glob(pattern)) or [pattern]


def program(name, package):
    """A program from a Debian package."""
    path = shutil.which(name, path=os.environ["PATH"] + ":/usr/sbin")
    if path is None:
        missing(f"{name} is not installed (Debian package {package})")
    return path
