"""The names file of a new model: the one that --names leads to, or one that is made beside the config."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from edgekiln.config.document import read_document
from edgekiln.datasets.file_kinds import FileKind, kind_of_file
from edgekiln.errors import KilnError
from edgekiln.project.data.class_lists import names_in
from edgekiln.project.data.darknet_data import names_file, read_darknet_data
from edgekiln.project.data.trees import Disk
from edgekiln.project.given import GivenFile
from edgekiln.store.atomic import staged_file


@dataclass
class NamesFile:
    path: Path  # where one is made
    text: str | None = None  # if it is still to be written

    def follow(self, given: GivenFile, scratch: Path) -> tuple[GivenFile, GivenFile]:
        """Return the file that the config will name, and one that can be read now. Each has one name a line."""
        kind = kind_of_file(given.path)
        if kind is FileKind.DATA_YAML and (names := names_in(read_document(given.path, given.shown))):
            copy = scratch / self.path.name
            copy.write_text(_lines(names), encoding="utf-8")
            return self.take(names, given.shown), GivenFile(given.option, copy, called=given.shown)
        if kind is FileKind.DARKNET_DATA and not given.url:
            disk = Disk(given)
            if file := names_file(disk, disk.start, read_darknet_data(disk, disk.start)):
                given = GivenFile(given.option, Path(file))
        return given, given

    def take(self, names: Sequence[str], found_in: str) -> GivenFile:
        if not self.path.exists() and not self.path.is_symlink():
            self.text = _lines(names)
        elif not self.path.is_file() or self.path.read_bytes() != _lines(names).encode():
            raise KilnError(
                f"{self.path.name}, where the class names of {found_in} would go, already holds others. Use it with "
                f"--names {self.path.name}, or give the model another --name."
            )
        return GivenFile("--names", self.path)

    @contextmanager
    def written(self) -> Iterator[None]:
        """The file appears only if the block succeeds."""
        if self.text is None:
            yield
            return
        with staged_file(self.path) as staged:
            staged.write_text(self.text, encoding="utf-8")
            yield


def _lines(names: Sequence[str]) -> str:
    return "".join(f"{' '.join(name.split())}\n" for name in names)
