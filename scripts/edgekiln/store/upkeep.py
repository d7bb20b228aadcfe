"""Listing and pruning a cache: its steps and its downloads."""

import time
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from datetime import timedelta
from pathlib import Path
from typing import Literal

import filelock

from edgekiln.errors import KilnError
from edgekiln.store import memo
from edgekiln.store.atomic import sweep
from edgekiln.store.cache import CacheEntry, DamagedEntryError, StepCache
from edgekiln.store.sharing import file_lock
from edgekiln.store.sources import download_lock


@dataclass(frozen=True)
class Entry:
    kind: Literal["step", "download"]
    name: str  # The step's name, or the download's digest.
    path: Path
    last_used: float  # Seconds since 1970.
    files: dict[Path, int]  # Sizes. Steps may share files.


def _steps(cache: StepCache) -> Iterator[Entry]:
    for path in cache.steps.glob("*.json"):
        with suppress(OSError):  # Another process may be pruning.
            try:
                record = CacheEntry.read(path)
                name, blobs = record.step, [cache.blobs / file.sha256 for file in record.files]
            except DamagedEntryError:
                name, blobs = "(damaged)", []
            sizes = {blob: blob.stat().st_size for blob in blobs if blob.exists()}
            yield Entry("step", name, path, path.stat().st_mtime, sizes)


def _downloads(root: Path) -> Iterator[Entry]:
    for path in root.glob("downloads/*"):
        with suppress(OSError):
            if path.is_file() and not path.is_symlink():
                yield Entry("download", path.name, path, path.stat().st_mtime, {path: path.stat().st_size})


def entries(root: Path) -> list[Entry]:
    """Everything in the cache, the longest unused first."""
    return sorted([*_steps(StepCache(root)), *_downloads(root)], key=lambda entry: (entry.last_used, entry.path))


def total_size(listed: list[Entry]) -> int:
    """Bytes on disk: a file that several steps hold counts once."""
    return sum({path: size for entry in listed for path, size in entry.files.items()}.values())


def prune(root: Path, older_than: timedelta | None = None, max_bytes: int | None = None) -> list[Entry]:
    """Remove what was last used before `older_than`, then the longest unused down to `max_bytes`. Returns those."""
    if not root.is_dir():
        return []
    cache = StepCache(root)
    cutoff = time.time() - older_than.total_seconds() if older_than is not None else 0
    removed = []
    try:
        with cache.changing():
            listed = entries(root)
            size, users = total_size(listed), Counter(path for entry in listed for path in entry.files)
            for entry in listed:
                if (entry.last_used < cutoff or (max_bytes is not None and size > max_bytes)) and _remove(entry):
                    removed.append(entry)
                    users.subtract(entry.files.keys())
                    size -= sum(length for path, length in entry.files.items() if not users[path])
            _remove_leftovers(cache, users)
    except OSError as error:
        raise KilnError(f"Could not prune {root}: {error}. Ask its owner to, or for write access.") from None
    return removed


def _remove(entry: Entry) -> bool:
    if entry.kind == "step":
        entry.path.unlink(missing_ok=True)
        return True
    with suppress(filelock.Timeout), file_lock(download_lock(entry.path)).acquire(blocking=False):
        entry.path.unlink(missing_ok=True)
        return True
    return False


def _remove_leftovers(cache: StepCache, users: Counter[Path]) -> None:
    sweep(cache.scratch)
    unused = [blob for blob in cache.blobs.glob("*") if not users[blob]]
    dangling = [path for path in cache.root.glob("downloads/*") if not path.exists()]
    notes = cache.root.glob(f"{memo.FOLDER}/[0-9a-f]*")  # Each costs one hash to make again.
    for path in (*unused, *dangling, *notes):
        path.unlink(missing_ok=True)
