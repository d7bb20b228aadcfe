"""Reads the data.yaml of Ultralytics and Roboflow, or Darknet's obj.data. A `download` script is never run."""

import logging
from collections.abc import Iterator
from pathlib import Path, PurePosixPath

from edgekiln.config.document import Document, read_document
from edgekiln.datasets.files import LIST_SUFFIXES, endings, joined, split_of
from edgekiln.errors import KilnError
from edgekiln.project.data.class_lists import names_in, read_class_list
from edgekiln.project.data.classes import Classes
from edgekiln.project.data.darknet_data import names_file, read_darknet_data
from edgekiln.project.data.layout import Layout
from edgekiln.project.data.trees import Disk, Tree
from edgekiln.text import shortened

log = logging.getLogger(__name__)

YAML_SUFFIXES, DARKNET_SUFFIX = (".yaml", ".yml"), ".data"


class DataYaml:
    def __init__(self, tree: Tree, file: PurePosixPath) -> None:
        self._tree, self._file, self._folder, self._name = tree, file, file.parent, tree.shown(file)
        self._is_darknet = file.suffix.lower() == DARKNET_SUFFIX
        self._document = read_darknet_data(tree, file) if self._is_darknet else self._read_yaml()
        self._values = self._document.values

    @property
    def has_splits(self) -> bool:
        return any(value for key, value in self._values.items() if split_of(key))

    def layout(self) -> Layout:
        for key, mistake in self._document.mistakes:
            if key[0] in ("path", "names", "nc") or split_of(str(key[0])):
                raise KilnError(f"{self._document.place(key)}: `{key[-1]}`: {mistake}")
        if not self.has_splits:
            keys = shortened([key[:40] for key in self._values]) or "none"
            raise KilnError(
                f"{self._name} has no `train:` or `val:` that says where the pictures are. Its keys: {keys}."
            )
        train, valid = self._first("train"), self._first("val") or self._first("test")
        if not train and not valid:
            raise KilnError(f"None of the folders that {self._name} names is there. Unpack the whole export beside it.")
        return Layout(train, valid, self._classes(), bool(self._values.get("kpt_shape")))

    def _read_yaml(self) -> Document:
        try:
            return read_document(self._tree.on_disk(self._file), self._name)
        except KilnError as error:  # its example of keys is that of config.yaml
            raise KilnError(str(error).replace("`models:` and `targets:`", "`train:` and `val:`")) from None

    def _classes(self) -> Classes | None:
        if not self._is_darknet:
            names = names_in(self._document)
            return Classes(names, self._name, by_id=True) if names else None
        file = names_file(self._tree, self._file, self._document)
        return Classes(read_class_list(self._tree, file), self._tree.shown(file), by_id=True) if file else None

    def _first(self, split: str) -> list[PurePosixPath]:
        """The key may be `val`, `valid`, or CVAT's `Validation`."""
        return next(filter(None, (self._split(key) for key in self._values if split_of(key) == split)), [])

    def _at(self, key: str) -> str:
        return f"{self._document.place((key,))}: `{key}`"

    def _split(self, key: str) -> list[PurePosixPath]:
        value = self._values.get(key) or []
        entries = value if isinstance(value, list) else [value]
        if not all(isinstance(entry, str) and entry.strip() for entry in entries):
            raise KilnError(f"{self._at(key)} must be a folder or a .txt list of pictures, or a list of these.")
        return list(dict.fromkeys(path for entry in entries if (path := self._locate(key, entry))))

    def _locate(self, key: str, entry: str) -> PurePosixPath | None:
        tried = list(self._places(_with_slashes(entry)))
        for path in tried:
            if self._tree.is_folder(path) or (self._tree.is_file(path) and path.suffix.lower() in LIST_SUFFIXES):
                return path
            if self._tree.is_file(path):
                raise KilnError(f"{self._at(key)} is the file {entry[:200]!r}, and must be a folder or a .txt list.")
        if split_of(key) == "test":
            return None
        # Roboflow lists the splits that it left empty too, and Darknet trains without its `valid`.
        if "roboflow" in self._values or (self._is_darknet and split_of(key) == "val"):
            log.warning("%s is %r, which the export does not hold.", self._at(key), entry[:200])
            return None
        script = " edgekiln never runs `download`: fetch the data set first." * ("download" in self._values)
        advice = "Correct that line" if self._is_darknet else "Set `path` to the data set's folder"
        raise KilnError(
            f"{self._at(key)} is {entry[:200]!r}, but there is no {self._tree.shown(tried[0])}.{script} "
            f"{advice}, or name the pictures with --pictures."
        )

    def _places(self, entry: str) -> Iterator[PurePosixPath]:
        """Roboflow writes ../train/images for the train/images beside the file, whatever the folder above holds."""
        roots = list(self._roots())
        if "roboflow" in self._values:
            yield joined(self._folder, entry.removeprefix("../"))
        yield from (joined(root, entry) for root in roots)
        if entry.startswith(("/", "../")) or entry[1:3] == ":/" or "path" not in self._values:
            yield from (joined(root, end) for end in endings(entry) for root in roots)

    def _roots(self) -> Iterator[PurePosixPath]:
        """`path` may start from the file, from where training ran, or from the root of another machine."""
        if not isinstance(path := self._values.get("path") or "", str):
            raise KilnError(f"{self._at('path')} must be one folder.")
        path = _with_slashes(path)
        yield joined(self._folder, path)
        yield from (joined(self._folder, end) for end in endings(path))
        yield self._folder
        if path:
            bases = [self._folder / "datasets", self._folder.parent / "datasets", self._folder.parent]
            yield from (joined(base, path) for base in bases)
        if isinstance(self._tree, Disk) and path:
            yield joined(Path.cwd(), path)


def _with_slashes(path: str) -> str:
    return path.strip().replace("\\", "/").replace("\0", "")
