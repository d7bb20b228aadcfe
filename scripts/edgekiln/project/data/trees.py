"""The disk, or the inside of an archive, so that one search serves both. Paths are absolute in either."""

import logging
import os
from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from edgekiln.datasets.dataset import is_picture
from edgekiln.datasets.files import MAX_LIST_BYTES, Folder, is_hidden, listed_paths
from edgekiln.project.given import GivenFile
from edgekiln.store.archives import is_archive, open_archive
from edgekiln.text import read_text

log = logging.getLogger(__name__)


class Place(NamedTuple):
    """A source for the config, and the folders or lists in it that are meant. With none, all of it is."""

    source: GivenFile
    parts: tuple[str, ...] = ()

    @property
    def shown(self) -> str:
        return f"{', '.join(self.parts)} of {self.source.shown}" if self.parts else self.source.shown


class Tree(ABC):
    def __init__(self, given: GivenFile, start: PurePosixPath) -> None:
        self.given, self.start = given, start  # `start` is the path in this tree of what was given

    @abstractmethod
    def is_file(self, path: PurePosixPath) -> bool: ...

    @abstractmethod
    def is_folder(self, path: PurePosixPath) -> bool: ...

    @abstractmethod
    def children(self, folder: PurePosixPath) -> list[PurePosixPath]:
        """Its files and folders that are not hidden, by name."""

    @abstractmethod
    def below(self, folder: PurePosixPath) -> list[PurePosixPath]:
        """Its files that are not hidden, at any depth."""

    @abstractmethod
    def on_disk(self, file: PurePosixPath) -> Path:
        """The file, or a copy of it."""

    @abstractmethod
    def shown(self, path: PurePosixPath) -> str: ...

    @abstractmethod
    def place(self, paths: Sequence[PurePosixPath], holding: Sequence[PurePosixPath] = ()) -> Place:
        """How a config names these folders or files. The source also holds the files of `holding`."""

    def subfolders(self, folder: PurePosixPath) -> list[PurePosixPath]:
        return list(filter(self.is_folder, self.children(folder)))

    def pictures(self, path: PurePosixPath) -> list[PurePosixPath]:
        """Those in a folder, or those that a list names."""
        if self.is_folder(path):
            return [file for file in self.below(path) if is_picture(file.name)]
        text = read_text(self.on_disk(path), name=self.shown(path), max_bytes=MAX_LIST_BYTES)
        more = [Path.cwd()] if isinstance(self, Disk) else []
        return [
            file for file in listed_paths(text, path, self.shown(path), self.is_file, more) if is_picture(file.name)
        ]


class Disk(Tree):
    def __init__(self, given: GivenFile) -> None:
        super().__init__(given, PurePosixPath(given.path))

    def is_file(self, path: PurePosixPath) -> bool:
        return os.path.isfile(path)

    def is_folder(self, path: PurePosixPath) -> bool:
        return os.path.isdir(path)

    def children(self, folder: PurePosixPath) -> list[PurePosixPath]:
        return [folder / name for name in sorted(os.listdir(folder)) if not is_hidden(name)]

    def below(self, folder: PurePosixPath) -> list[PurePosixPath]:
        return [folder / name for name in Folder(Path(folder)).names() if not is_hidden(name)]

    def on_disk(self, file: PurePosixPath) -> Path:
        return Path(file)

    def shown(self, path: PurePosixPath) -> str:
        return os.path.relpath(path)

    def place(self, paths: Sequence[PurePosixPath], holding: Sequence[PurePosixPath] = ()) -> Place:
        """Each build looks through the whole source, so it is never the home folder or one above it."""
        top = Path(os.path.commonpath([*paths, *holding]))
        if len(paths) > 1 and Path.home().is_relative_to(top):
            log.warning("Only %s is used, since %s is too far from it.", *map(self.shown, paths[:2]))
        elif len(paths) > 1:
            return Place(GivenFile(self.given.option, top), tuple(str(path.relative_to(top)) for path in paths))
        return Place(self.given if paths[0] == self.start else GivenFile(self.given.option, Path(paths[0])))


class Packed(Tree):
    def __init__(self, given: GivenFile, scratch: Path, stack: ExitStack) -> None:
        super().__init__(given, PurePosixPath("/"))
        self._archive, self._scratch = stack.enter_context(open_archive(given.path)), scratch
        self._files = {self.start / name for name in self._archive.names() if not is_hidden(name)}
        self._children: dict[PurePosixPath, set[PurePosixPath]] = defaultdict(set, {self.start: set()})
        for path in self._files:
            while path != self.start and path not in self._children[path.parent]:
                self._children[path.parent].add(path)
                path = path.parent

    def is_file(self, path: PurePosixPath) -> bool:
        return path in self._files

    def is_folder(self, path: PurePosixPath) -> bool:
        return path in self._children

    def children(self, folder: PurePosixPath) -> list[PurePosixPath]:
        return sorted(self._children[folder])

    def below(self, folder: PurePosixPath) -> list[PurePosixPath]:
        prefix = f"{str(folder).rstrip('/')}/"
        return sorted((file for file in self._files if str(file).startswith(prefix)), key=str)

    def on_disk(self, file: PurePosixPath) -> Path:
        copy = self._scratch / "member"
        self._archive.copy(str(file)[1:], copy)
        return copy

    def shown(self, path: PurePosixPath) -> str:
        return self.given.shown + str(path).rstrip("/")

    def place(self, paths: Sequence[PurePosixPath], holding: Sequence[PurePosixPath] = ()) -> Place:
        return Place(self.given, () if self.start in paths else tuple(str(path)[1:] for path in paths))


def open_tree(given: GivenFile, scratch: Path, stack: ExitStack) -> Tree:
    return Packed(given, scratch, stack) if is_archive(given.path) else Disk(given)
