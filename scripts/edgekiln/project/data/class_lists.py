"""The class names in the files that training and labelling tools write."""

from pathlib import PurePosixPath
from typing import Any

from edgekiln.config.document import Document
from edgekiln.datasets.files import PICTURE_TREES, split_of
from edgekiln.errors import KilnError
from edgekiln.project.data.classes import Classes
from edgekiln.project.data.trees import Tree
from edgekiln.text import read_text

MAX_BYTES = 1_000_000
_LISTS = ("classes.txt", "obj.names", "_darknet.labels")  # of labelImg and Label Studio, CVAT, and Roboflow


def read_class_list(tree: Tree, file: PurePosixPath) -> list[str]:
    text = read_text(tree.on_disk(file), name=tree.shown(file), max_bytes=MAX_BYTES)
    return [name for line in text.split("\n") if (name := " ".join(line.split())) and not name.startswith("# ")]


def find_class_list(tree: Tree, labels: PurePosixPath) -> Classes | None:
    """Look among these label files, and above them for as long as the folders are an export's own."""
    for folder in (labels, *labels.parents):
        for file in filter(tree.is_file, (folder / name for name in _LISTS)):
            if names := read_class_list(tree, file):
                return Classes(names, tree.shown(file), by_id=True)
        if folder.name not in (*PICTURE_TREES, "labels") and not split_of(folder.name):
            break
    return None


def names_in(document: Document) -> list[str] | None:
    """Those of a data.yaml. With only `nc`, they are numbered."""
    value, count = document.values.get("names"), document.values.get("nc")
    at_names, at_count = (f"{document.place((key,))}: `{key}`" for key in ("names", "nc"))
    if count is not None and not (isinstance(count, str) and count.isdecimal() and len(count) < 6):
        raise KilnError(f"{at_count} is {str(count)[:80]!r}, and must be the number of classes.")
    if not value:
        return [f"class {index}" for index in range(int(count))] if count else None
    names = _by_id(value, at_names) if isinstance(value, dict) else value
    if not isinstance(names, list) or not all(isinstance(name, str | None) for name in names):
        raise KilnError(f"{at_names} must be a list such as [cat, dog], or lines such as `0: cat`.")
    if count and int(count) != len(names):
        raise KilnError(f"{at_count} is {count}, but `names` has {len(names)} classes. Correct one of them.")
    return [" ".join(str(name).split()) for name in names]


def _by_id(names: dict[str, Any], place: str) -> list[Any]:
    ids = [str(index) for index in range(len(names))]
    if odd := sorted(names.keys() - set(ids)):
        raise KilnError(
            f"{place} has the id {odd[0][:80]!r}, but {len(names)} classes need the ids 0 to {len(names) - 1}. "
            "Number them from 0, with no gap."
        )
    return [names[key] for key in ids]
