"""Reads Darknet's obj.data, which CVAT also writes. It says what a data.yaml says, in `key = value` lines."""

from pathlib import PurePosixPath

from edgekiln.config.document import Document
from edgekiln.datasets.files import endings, joined
from edgekiln.project.data.class_lists import MAX_BYTES
from edgekiln.project.data.trees import Tree
from edgekiln.text import read_text


def read_darknet_data(tree: Tree, file: PurePosixPath) -> Document:
    """As in Darknet, the first of two lines with one key counts."""
    name, document = tree.shown(file), Document()
    text = read_text(tree.on_disk(file), name=name, max_bytes=MAX_BYTES, strict=False)
    for number, line in enumerate(text.split("\n"), 1):
        key, _, value = (part.strip() for part in line.partition("="))
        if value and key.isidentifier() and key not in document.values:
            document.values[key], document.places[key,] = value, f"{name}, line {number}"
    return document


def names_file(tree: Tree, file: PurePosixPath, document: Document) -> PurePosixPath | None:
    """Its path starts from where Darknet ran, which may be a folder above this file, or on another machine."""
    if not (entry := document.values.get("names", "").replace("\\", "/")):
        return None
    ends = [joined(file.parent, end) for end in (entry, *endings(entry))]
    return next(filter(tree.is_file, [*ends, *(joined(base, entry) for base in file.parents)]), None)
