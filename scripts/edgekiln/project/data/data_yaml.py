"""Reads the data.yaml of Ultralytics and Roboflow. Its `download` script is never run."""

import logging
from collections.abc import Iterator
from pathlib import Path, PurePosixPath
from typing import Any

from edgekiln.config.document import read_document
from edgekiln.datasets.files import LIST_SUFFIXES, endings, joined
from edgekiln.errors import KilnError
from edgekiln.project.data.layout import Layout
from edgekiln.project.data.trees import Disk, Tree
from edgekiln.text import shortened

log = logging.getLogger(__name__)

SUFFIXES = (".yaml", ".yml")
_VALID_KEYS = ("val", "valid", "validation")
_KEYS = ("path", "train", *_VALID_KEYS, "test", "names", "nc")


class DataYaml:
    def __init__(self, tree: Tree, file: PurePosixPath) -> None:
        self._tree, self._folder, self._name = tree, file.parent, tree.shown(file)
        try:
            self._document = read_document(tree.on_disk(file), self._name)
        except KilnError as error:  # its example of keys is that of config.yaml
            raise KilnError(str(error).replace("`models:` and `targets:`", "`train:` and `val:`")) from None
        self._values = self._document.values

    @property
    def has_splits(self) -> bool:
        return any(self._values.get(key) for key in ("train", *_VALID_KEYS, "test"))

    def layout(self) -> Layout:
        for key, mistake in self._document.mistakes:
            if key[0] in _KEYS:
                raise KilnError(f"{self._document.place(key)}: `{key[-1]}`: {mistake}")
        if not self.has_splits:
            keys = shortened([key[:40] for key in self._values]) or "none"
            raise KilnError(
                f"{self._name} has no `train:` or `val:` that says where the pictures are. Its keys: {keys}."
            )
        train = self._split("train")
        valid = next(filter(None, map(self._split, (*_VALID_KEYS, "test"))), [])
        if not train and not valid:
            raise KilnError(f"None of the folders that {self._name} names is there. Unpack the whole export beside it.")
        return Layout(train, valid, self._names(), bool(self._values.get("kpt_shape")), self._name)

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
        if key == "test":
            return None
        if "roboflow" in self._values:  # it lists all three splits, even those that it left empty
            log.warning("%s is %r, which the export does not hold.", self._at(key), entry[:200])
            return None
        script = " edgekiln never runs `download`: fetch the data set first." * ("download" in self._values)
        raise KilnError(
            f"{self._at(key)} is {entry[:200]!r}, but there is no {self._tree.shown(tried[0])}.{script} "
            "Set `path` to the data set's folder, or name the pictures with --pictures."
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

    def _names(self) -> list[str] | None:
        value, count = self._values.get("names"), self._values.get("nc")
        if count is not None and not (isinstance(count, str) and count.isdecimal() and len(count) < 6):
            raise KilnError(f"{self._at('nc')} is {str(count)[:80]!r}, and must be the number of classes.")
        if not value:
            return [f"class {index}" for index in range(int(count))] if count else None
        names = self._by_id(value) if isinstance(value, dict) else value
        if not isinstance(names, list) or not all(isinstance(name, str | None) for name in names):
            raise KilnError(f"{self._at('names')} must be a list such as [cat, dog], or lines such as `0: cat`.")
        if count and int(count) != len(names):
            raise KilnError(f"{self._at('nc')} is {count}, but `names` has {len(names)} classes. Correct one of them.")
        return [" ".join(str(name).split()) for name in names]

    def _by_id(self, names: dict[str, Any]) -> list[Any]:
        ids = [str(index) for index in range(len(names))]
        if odd := sorted(names.keys() - set(ids)):
            raise KilnError(
                f"{self._at('names')} has the id {odd[0][:80]!r}, but {len(names)} classes need the ids 0 to "
                f"{len(names) - 1}. Number them from 0, with no gap."
            )
        return [names[key] for key in ids]


def _with_slashes(path: str) -> str:
    return path.strip().replace("\\", "/").replace("\0", "")
