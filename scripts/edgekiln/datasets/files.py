"""Where a data set's files come from: a folder, a list file such as Darknet's train.txt, or anything like them."""

import os
import posixpath
import re
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path, PurePath, PurePosixPath
from typing import Protocol

from edgekiln.errors import KilnError
from edgekiln.records.layout import ARTIFACTS, WORK
from edgekiln.text import read_text

MAX_LIST_BYTES = 256 * 1024 * 1024
MAX_DEPTH = 32  # of the folders by which a path from another machine is matched
LIST_SUFFIXES = (".txt", ".list", ".lst")
PICTURE_TREES = ("images", "JPEGImages")
_SPLIT = re.compile(r"(?:obj_)?(train|val|test)(?:ing|id|idation)?(?:\d{4}|_data)?", re.IGNORECASE)


class Files(Protocol):
    def names(self) -> list[str]: ...

    def read(self, name: str) -> bytes: ...


def is_hidden(name: str) -> bool:
    """Whether this is a thumbnail, a resource fork or the like, which a system left among the user's files."""
    parts = PurePosixPath(name).parts
    return any(part in ("__MACOSX", "@eaDir") or (part.startswith(".") and part != "..") for part in parts)


def split_of(name: str) -> str | None:
    """Return train, val or test for a name such as valid, COCO's val2017 or CVAT's obj_Validation_data."""
    return match[1].lower() if (match := _SPLIT.fullmatch(name)) else None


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
        text = read_text(path, max_bytes=MAX_LIST_BYTES)
        found = listed_paths(text, PurePosixPath(path.absolute()), str(path), os.path.isfile, [Path.cwd()])
        super().__init__(_by_short_name([Path(each) for each in found]))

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
    trees = [index for index, part in enumerate(parts) if part in PICTURE_TREES]
    places = [Path(*parts), *(Path(*parts[:index], "labels", *parts[index + 1 :]) for index in trees[-1:])]
    return next(filter(os.path.isfile, places), None)


def listed_paths(
    text: str,
    file: PurePosixPath,
    name: str,
    is_file: Callable[[PurePosixPath], bool],
    more_bases: Sequence[PurePath] = (),
) -> list[PurePosixPath]:
    """Return the pictures that a list names, each once. `file` is the list's own absolute path."""
    bases, found = [*file.parents, *more_bases], []
    for number, line in enumerate(text.split("\n"), 1):
        entry = line.strip().strip('"').replace("\\", "/")
        if not entry or entry.startswith("#"):
            continue
        if file.parent.parent.name == "ImageSets" and "/" not in entry:  # Pascal VOC lists bare ids
            tried = (f"../../JPEGImages/{entry}{suffix}" for suffix in (".jpg", ".png", ".jpeg", ".JPG", ""))
            path = next(filter(is_file, (joined(file.parent, each) for each in tried)), None)
        else:
            path = next(filter(is_file, _places(entry, bases)), None)
        if path is None:
            raise KilnError(
                f"{name}, line {number}: there is no file {entry[:200]!r}. A path must be absolute, or start from "
                "the list's folder or one above it."
            )
        found.append(path)
    return list(dict.fromkeys(found))


def _places(entry: str, bases: Sequence[PurePath]) -> Iterator[PurePosixPath]:
    """A list from another machine is matched by the ends of its paths. A bare file name would match too much."""
    yield from (joined(base, entry) for base in bases)
    ends = [end for end in endings(entry) if "/" in end]
    yield from (joined(base, end) for base in bases for end in ends)


def joined(base: PurePath, path: str) -> PurePosixPath:
    return PurePosixPath("/", posixpath.normpath(base / path).lstrip("/"))


def endings(path: str) -> Iterator[str]:
    """The path without its first folder, then without two, and so on. A split's name near the end is never dropped."""
    parts = PurePosixPath(path).parts[-MAX_DEPTH:]
    splits = [index for index, part in enumerate(parts) if split_of(part)]
    last = splits[-1] if splits and splits[-1] >= len(parts) - 3 else len(parts) - 1
    return ("/".join(parts[start:]) for start in range(1, last + 1))
