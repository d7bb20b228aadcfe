"""Outputs that appear whole or not at all."""

import errno
import fcntl
import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from edgekiln.errors import KilnError
from edgekiln.store.sharing import file_lock, make_folder

PREFIX = ".edgekiln-partial-"
NO_ROOM = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
FICLONE = 0x40049409  # From linux/fs.h.


@contextmanager
def explaining_full_disk(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        if error.errno not in NO_ROOM:
            raise
        raise KilnError(
            f"Could not write {path}: the disk is full, or a quota is used up ({error.strerror}).\n"
            "Free some space (`edgekiln cache` shows what the cache holds) and run again."
        ) from None


def _lock_of(folder: Path) -> Path:
    return folder.with_name(folder.name + ".lock")


def sweep(parent: Path) -> None:
    """Remove the scratch folders of killed processes. A living owner holds its folder's lock."""
    for folder in parent.glob(PREFIX + "*"):
        if folder.is_dir():
            with suppress(OSError), file_lock(_lock_of(folder)).acquire(blocking=False):
                shutil.rmtree(folder, ignore_errors=True)
                _lock_of(folder).unlink()


@contextmanager
def scratch_folder(parent: Path) -> Iterator[Path]:
    """An empty folder in `parent` that goes away afterwards, or at the next use of `parent` if we are killed."""
    make_folder(parent)
    sweep(parent)
    folder = parent / (PREFIX + secrets.token_hex(8))
    try:
        with file_lock(_lock_of(folder)):  # Taken before the folder exists, so no sweep finds it unlocked.
            try:
                make_folder(folder)
                yield folder
            finally:
                shutil.rmtree(folder, ignore_errors=True)
    finally:
        with suppress(OSError):
            _lock_of(folder).unlink()


@contextmanager
def staged_file(destination: Path) -> Iterator[Path]:
    """A path of the same name to write to. It replaces `destination` if the block succeeds."""
    with explaining_full_disk(destination), scratch_folder(destination.parent) as scratch:
        yield scratch / destination.name
        (scratch / destination.name).replace(destination)


@contextmanager
def staged_folder(destination: Path) -> Iterator[Path]:
    """An empty folder of the same name to fill. It replaces `destination` if the block succeeds."""
    with explaining_full_disk(destination), scratch_folder(destination.parent) as scratch:
        new, old = scratch / destination.name, scratch / (destination.name + ".old")
        new.mkdir()
        yield new
        with suppress(FileNotFoundError):
            destination.rename(old)
        try:
            new.rename(destination)
        except BaseException:
            with suppress(OSError):
                old.rename(destination)
            raise


def clone(source: Path, destination: Path) -> None:
    """Copy, sharing blocks where the file system can (Btrfs, XFS). Never a link: a write must not reach the source."""
    try:
        with source.open("rb") as original, destination.open("wb") as copy:
            fcntl.ioctl(copy, FICLONE, original.fileno())
    except OSError:
        shutil.copyfile(source, destination)


def copy_file(source: Path, destination: Path) -> None:
    with staged_file(destination) as staged:
        clone(source, staged)


def make_executable(file: Path) -> None:
    """For whoever may read it, so that the umask still holds."""
    mode = file.stat().st_mode
    file.chmod(mode | (mode & 0o444) >> 2)
