"""Where a data set's files come from: a folder, a list file such as Darknet's train.txt, or anything like them."""

import os
from pathlib import Path, PurePosixPath
from typing import Protocol

from edgekiln.errors import KilnError
from edgekiln.text import read_text

MAX_LIST_BYTES = 256 * 1024 * 1024
LIST_SUFFIXES = (".txt", ".list", ".lst")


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
    """All files in a folder and below it."""

    def __init__(self, path: Path) -> None:
        self.path = path

    def names(self) -> list[str]:
        names, seen = [], set()
        for folder, subfolders, files in os.walk(self.path, followlinks=True):
            real = os.path.realpath(folder)
            subfolders[:] = [] if real in seen else sorted(name for name in subfolders if not is_hidden(name))
            if real not in seen:
                names += [Path(folder, name).relative_to(self.path).as_posix() for name in files]
            seen.add(real)
        return names

    def read(self, name: str) -> bytes:
        return _read(self.path / name)


class Listed:
    """Some of the files below a folder."""

    def __init__(self, path: Path, names: list[str]) -> None:
        self.path, self._names = path, names

    def names(self) -> list[str]:
        return self._names

    def read(self, name: str) -> bytes:
        return _read(self.path / name)


class ListFile(Listed):
    """One path a line. Darknet resolves them from where it was started, so each folder above the list is tried."""

    def __init__(self, path: Path) -> None:
        lines = (line.strip().strip('"') for line in read_text(path, max_bytes=MAX_LIST_BYTES).split("\n"))
        entries = [(number, line) for number, line in enumerate(lines, 1) if line and not line.startswith("#")]
        bases = [*path.absolute().parents, Path.cwd()]
        found = {_locate(line.replace("\\", "/"), bases, f"{path}, line {number}"): None for number, line in entries}
        root = Path(os.path.commonpath([each.parent for each in found])) if found else path.parent
        super().__init__(root, [each.relative_to(root).as_posix() for each in found])

    def labels(self) -> Listed:
        """The .txt file beside each picture, where Darknet looks for its labels."""
        names = [str(PurePosixPath(name).with_suffix(".txt")) for name in self._names]
        return Listed(self.path, [name for name in names if (self.path / name).is_file()])


def _locate(entry: str, bases: list[Path], place: str) -> Path:
    for base in bases:
        if os.path.isfile(base / entry):
            return Path(os.path.normpath(base / entry))
    raise KilnError(
        f"{place}: there is no file {entry[:200]!r}. A path must be absolute, or start from the list's folder or one "
        "above it."
    )
