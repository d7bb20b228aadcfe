"""Folders, files and locks that a team can share, whatever each member's umask.

One rule: what is made inside a group-writable folder is open to that group too.
"""

import logging
import os
import stat
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import filelock

log = logging.getLogger(__name__)


def _is_shared(folder: Path) -> bool:
    # A sticky folder, such as /tmp, is open to all but holds private things.
    return folder.stat().st_mode & (stat.S_IWGRP | stat.S_ISVTX) == stat.S_IWGRP


def share(path: Path) -> None:
    """Open a file or folder of our own to the group, if the folder that holds it is."""
    if _is_shared(path.parent):
        with suppress(PermissionError):  # Some file systems have no modes.
            path.chmod(path.stat().st_mode | (0o070 if path.is_dir() else 0o060))


def make_folder(folder: Path) -> None:
    if folder.is_dir():
        return
    make_folder(folder.parent)
    with suppress(FileExistsError):
        folder.mkdir()
        share(folder)


def file_lock(path: Path) -> filelock.BaseFileLock:
    """A lock that the kernel frees when its holder dies."""
    return filelock.FileLock(path, mode=0o664 if _is_shared(path.parent) else 0o644)


@contextmanager
def exclusively(path: Path, waiting_for: str) -> Iterator[bool]:
    """Hold the lock at `path`, and say so if that means waiting. Yields False where no lock can be made."""
    try:
        make_folder(path.parent)
        lock = file_lock(path)
        try:
            lock.acquire(timeout=1)
        except filelock.Timeout:
            log.info("Waiting for another job that is %s", waiting_for)
            lock.acquire(poll_interval=0.2)
    except (OSError, NotImplementedError):
        lock = None
    try:
        yield lock is not None
    finally:
        if lock is not None:
            lock.release()


def mark_used(path: Path) -> None:
    """Pruning goes by modification time."""
    with suppress(OSError):
        os.utime(path)
