"""Where a data set's files come from: a folder, a list file such as Darknet's train.txt, or anything like them."""

import os
from pathlib import Path, PurePosixPath
from typing import Protocol

from edgekiln.errors import KilnError
from edgekiln.records.layout import ARTIFACTS, WORK
from edgekiln.text import read_text

MAX_LIST_BYTES = 256 * 1024 * 1024
LIST_SUFFIXES = (".txt", ".list", ".lst")
_PICTURE_TREES = ("images", "JPEGImages")


class Files(Protocol):
    def names(self) -> list[str]: ...

    def read(self, name: str) -> bytes: ...


def is_hidden(name: str) -> bool:
    """Whether this is a thumbnail, a resource fork or the like, which a system left among the user's files."""
    parts = PurePosixPath(name).parts
    return any(part in ("__MACOSX", "@eaDir") or (part.startswith(".") and part != "..") for part in parts)


def _read(path: Path) -> bytes:
    try:
        return path.read_bytes()
    except OSError as error:
        raise KilnError(f"{path} cannot be read: {error.strerror}.") from None


class Folder:
    """All files in a folder and below it, but for what builds have put there."""

    def __init__(self, path: Path) -> None:
        self.path = path

    def names(self) -> list[str]:
        names, seen = [], set()
        for folder, subfolders, files in os.walk(self.path, followlinks=True):
            real = os.path.realpath(folder)
            outputs = ARTIFACTS if WORK in subfolders else None
            wanted = (name for name in subfolders if not is_hidden(name) and name != outputs)
            subfolders[:] = [] if real in seen else sorted(wanted)
            if real not in seen:
                names += [Path(folder, name).relative_to(self.path).as_posix() for name in files]
            seen.add(real)
        return names

    def read(self, name: str) -> bytes:
        return _read(self.path / name)


class Listed:
    """Files that may lie anywhere, by name."""

    def __init__(self, paths: dict[str, Path]) -> None:
        self.paths = paths

    def names(self) -> list[str]:
        return list(self.paths)

    def read(self, name: str) -> bytes:
        return _read(self.paths[name])


class ListFile(Listed):
    """One path a line. Darknet resolves them from where it was started, so each folder above the list is tried."""

    def __init__(self, path: Path) -> None:
        lines = (line.strip().strip('"') for line in read_text(path, max_bytes=MAX_LIST_BYTES).split("\n"))
        entries = [(number, line) for number, line in enumerate(lines, 1) if line and not line.startswith("#")]
        bases = [*path.absolute().parents, Path.cwd()]
        found = {_locate(line.replace("\\", "/"), bases, f"{path}, line {number}"): None for number, line in entries}
        super().__init__(_by_short_name(list(found)))

    def labels(self) -> Listed:
        """Each picture's .txt file, where Darknet looks for it: beside it, or in a parallel tree called labels."""
        found = {f"{os.path.splitext(name)[0]}.txt": _label_file(path) for name, path in self.paths.items()}
        return Listed({name: path for name, path in found.items() if path})


def _by_short_name(paths: list[Path]) -> dict[str, Path]:
    """Names go in the manifest, so they keep one folder, or as few as tell them apart: others may name a user."""
    shared = len(Path(os.path.commonpath([path.parent for path in paths])).parts) if paths else 0
    kept = 2
    while len(named := {"/".join(path.parts[shared:][-kept:]): path for path in paths}) < len(paths):
        kept += 1
    return named


def _label_file(picture: Path) -> Path | None:
    parts = picture.with_suffix(".txt").parts
    trees = [index for index, part in enumerate(parts) if part in _PICTURE_TREES]
    places = [Path(*parts), *(Path(*parts[:index], "labels", *parts[index + 1 :]) for index in trees[-1:])]
    return next(filter(os.path.isfile, places), None)


def _locate(entry: str, bases: list[Path], place: str) -> Path:
    for base in bases:
        if os.path.isfile(base / entry):
            return Path("/", os.path.normpath(base / entry).lstrip("/"))
    raise KilnError(
        f"{place}: there is no file {entry[:200]!r}. A path must be absolute, or start from the list's folder or one "
        "above it."
    )
