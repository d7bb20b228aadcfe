"""Remembered digests, so that each step does not hash the same large file again."""

import os
import time
from contextlib import suppress
from pathlib import Path

from edgekiln.digest import sha256_json
from edgekiln.errors import KilnError
from edgekiln.runtime.bundle.checksums import file_digest
from edgekiln.store.atomic import staged_file
from edgekiln.store.sharing import share

FOLDER = "digests"
SMALL_BYTES = 1 << 20
SECOND = 1_000_000_000
TICK = SECOND // 20  # Of a file system that keeps fractions of a second.


def file_stamp(status: os.stat_result) -> str:
    """No program can set ctime, so this changes even when a rewrite puts the size and mtime back."""
    return f"{status.st_size} {status.st_mtime_ns} {status.st_ctime_ns} {status.st_ino}"


def _has_settled(status: os.stat_result) -> bool:
    """A second write within one tick of the file system's clock would leave the stamp as it is."""
    tick = TICK if status.st_ctime_ns % SECOND else 2 * SECOND
    return time.time_ns() - status.st_ctime_ns > tick


def remembered_sha256(path: Path, *, cache: Path) -> str:
    """The file's SHA-256, read again only if its size, times or inode have changed."""
    status = path.stat()
    if status.st_size >= SMALL_BYTES and not _has_settled(status):
        time.sleep(TICK / SECOND)  # A step's new output: a short wait spares the next step from reading it again.
        status = path.stat()
    if status.st_size < SMALL_BYTES or not _has_settled(status):
        return file_digest(path)
    note = cache / FOLDER / sha256_json([status.st_dev, status.st_ino])  # a rename keeps these
    with suppress(OSError, ValueError):
        digest = note.read_text()[:64]
        if note.read_text() == _note(digest, status):
            return digest
    digest = file_digest(path)
    with suppress(OSError, KilnError), staged_file(note) as staged:
        staged.write_text(_note(digest, status))
        share(staged)
    return digest


def _note(digest: str, status: os.stat_result) -> str:
    """The second digest binds the first to the stamp, and shows damage to the note itself."""
    return f"{digest} {sha256_json([digest, file_stamp(status)])}"
