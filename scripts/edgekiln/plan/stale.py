"""What an earlier run may have left that Snakemake would not notice, or would trip over."""

import fcntl
import os
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from edgekiln.config.layout import WORK
from edgekiln.plan.jobs import Job
from edgekiln.store.pins import pinned
from edgekiln.store.records import RECORD, read_json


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


def forget_stale_downloads(jobs: Iterable[Job], lock_file: Path) -> None:
    """A download runs again when its line in the lock file has changed or gone.

    The pin cannot be a parameter of the rule: the first run writes it, so the second would see a change.
    """
    for job in jobs:
        record = Path(job.folder, RECORD)
        is_download = job.step == "fetch_source" and record.exists()
        if is_download and read_json(record)["facts"]["pin"] != pinned(lock_file, job.urls):
            record.unlink()
            Path(job.file("file").path).unlink(missing_ok=True)
