"""Clears the locks that a killed Snakemake leaves behind."""

import fcntl
import os
from contextlib import suppress
from pathlib import Path

from edgekiln.records.layout import WORK


def hold_project() -> None:
    """Mark the project as in use until this process ends. If no other does, Snakemake's locks are a dead build's."""
    Path(WORK).mkdir(exist_ok=True)
    descriptor = os.open(Path(WORK, "running.lock"), os.O_RDWR | os.O_CREAT, 0o666)
    with suppress(OSError):
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        for lock in Path(".snakemake", "locks").glob("*.lock"):
            lock.unlink()
    with suppress(OSError):  # some network file systems have no locks
        fcntl.flock(descriptor, fcntl.LOCK_SH)
