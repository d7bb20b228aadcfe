"""Where steps' outputs are kept, by a key that the caller computes.

`steps/<key>.json` lists a folder's files, and `blobs/<sha256>` holds each distinct file once.
"""

import json
import logging
import re
import shutil
import stat
from collections.abc import Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager, suppress
from dataclasses import asdict, dataclass
from pathlib import Path, PurePosixPath

from edgekiln.digest import sha256_json
from edgekiln.errors import KilnError
from edgekiln.runtime.bundle.checksums import file_digest
from edgekiln.store.atomic import clone, explaining_full_disk, make_executable, scratch_folder
from edgekiln.store.sharing import exclusively, make_folder, mark_used, share

log = logging.getLogger(__name__)


class DamagedEntryError(Exception):
    """What is wrong with an entry."""


@dataclass(frozen=True)
class StoredFile:
    name: str
    sha256: str
    executable: bool


@dataclass(frozen=True)
class CacheEntry:
    """What one entry holds. It carries its own digest, so that a flipped bit in a name shows too."""

    key: str
    step: str
    folders: list[str]
    files: list[StoredFile]

    def write(self, path: Path) -> None:
        path.write_text(json.dumps({"record": asdict(self), "sha256": sha256_json(asdict(self))}))

    @classmethod
    def read(cls, path: Path) -> "CacheEntry":
        try:
            content = json.loads(path.read_bytes())
            fields = content["record"]
            record = cls(**fields | {"files": [StoredFile(**file) for file in fields["files"]]})
            names = map(PurePosixPath, record.folders + [file.name for file in record.files])
            sound = (
                (record.key, sha256_json(fields)) == (path.stem, content["sha256"])
                and not any(name.is_absolute() or ".." in name.parts for name in names)
                and all(re.fullmatch("[0-9a-f]{64}", file.sha256) for file in record.files)
            )
        except (ValueError, KeyError, TypeError):
            sound = False
        if not sound:
            raise DamagedEntryError("its list of files is damaged")
        return record


class StepCache:
    def __init__(self, root: Path) -> None:
        self.root = root
        self.steps, self.blobs, self.scratch = root / "steps", root / "blobs", root / "scratch"

    @contextmanager
    def lock(self, key: str) -> Iterator[None]:
        """Hold this around restore, compute and save, so that two builds do not compute one thing twice."""
        with exclusively(self.root / "locks" / f"step-{self._entry(key).stem}", "computing the same step"):
            yield

    def changing(self) -> AbstractContextManager[bool]:
        """Keeps a prune from seeing an entry's files before the entry."""
        return exclusively(self.root / "locks" / "contents", "changing the cache")

    def restore(self, key: str, into: Path) -> bool:
        """Copy the entry's files into a folder, over any of the same names. On a miss nothing is written there."""
        entry = self._entry(key)
        try:
            if not entry.exists():
                return False
            record = CacheEntry.read(entry)
            with explaining_full_disk(into), scratch_folder(into.parent) as staged:
                for name in record.folders:
                    (staged / name).mkdir(parents=True, exist_ok=True)
                for file in record.files:
                    self._copy_out(file, staged / file.name)
                _move_content(staged, into)
        except DamagedEntryError as error:
            log.warning("Dropping cache entry %s, so the step runs again: %s", key[:12], error)
            with suppress(OSError):
                entry.unlink()
            return False
        except OSError as error:
            log.warning("Could not read cache entry %s, so the step runs again: %s", key[:12], error)
            return False
        mark_used(entry)
        return True

    def save(self, key: str, folder: Path, *, step: str, digests: Mapping[str, str] | None = None) -> None:
        """Store the folder's content, of which `digests` may be known. A cache that cannot take it costs a warning."""
        entry = self._entry(key)
        try:
            with explaining_full_disk(entry), scratch_folder(self.scratch) as staged:
                record = _copy_in(key, step, folder, staged, digests or {})
                record.write(staged / entry.name)
                share(staged / entry.name)
                make_folder(self.blobs)
                make_folder(self.steps)
                with self.changing():
                    for sha256 in {file.sha256 for file in record.files}:
                        (staged / sha256).replace(self.blobs / sha256)  # This also mends a damaged one.
                    (staged / entry.name).replace(entry)
        except (OSError, KilnError) as error:
            log.warning("The output of %s was not saved in the cache at %s: %s", step, self.root, error)

    def _entry(self, key: str) -> Path:
        if not re.fullmatch(r"[\w-]+", key):
            raise ValueError(f"{key!r} cannot be a cache key")
        return self.steps / f"{key}.json"

    def _copy_out(self, file: StoredFile, destination: Path) -> None:
        blob = self.blobs / file.sha256
        try:
            clone(blob, destination)
        except FileNotFoundError:
            raise DamagedEntryError(f"{file.name} is missing") from None
        if file_digest(destination) != file.sha256:  # Of the copy, since that is what the build goes on to use.
            with suppress(OSError):
                blob.unlink()
            raise DamagedEntryError(f"{file.name} does not match its digest")
        if file.executable:
            make_executable(destination)


def _copy_in(key: str, step: str, folder: Path, staged: Path, digests: Mapping[str, str]) -> CacheEntry:
    if not folder.is_dir():
        raise KilnError(f"{folder} is not a folder")
    folders, files = [], []
    for path in sorted(folder.rglob("*")):
        name = path.relative_to(folder).as_posix()
        if path.is_dir() and not path.is_symlink():
            folders.append(name)
            continue
        copy = staged / "incoming"
        clone(path, copy)
        share(copy)
        sha256 = digests.get(name) or file_digest(copy)
        files.append(StoredFile(name, sha256, bool(path.stat().st_mode & stat.S_IXUSR)))
        copy.replace(staged / sha256)
    return CacheEntry(key, step, folders, files)


def _move_content(staged: Path, into: Path) -> None:
    into.mkdir(exist_ok=True)
    for path in sorted(staged.iterdir()):
        shutil.rmtree(into / path.name, ignore_errors=True)
        path.replace(into / path.name)
