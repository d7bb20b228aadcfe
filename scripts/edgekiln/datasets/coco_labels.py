"""Labels in COCO's JSON format: one file for the set, or one for each of its splits."""

import json
import math
import posixpath
import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path, PurePosixPath
from typing import Any, NamedTuple

from edgekiln.datasets.files import Files
from edgekiln.datasets.labels import Truth, check_size
from edgekiln.datasets.pairing import Pairing
from edgekiln.errors import KilnError
from edgekiln.text import decode_text, read_text

MAX_JSON_BYTES = 2 * 1024**3
_PREFIX = "instances_"  # COCO and CVAT put the split's name after it


class _Picture(NamedTuple):
    id: object
    size: tuple[int, int]  # zeros if it is not stated
    truths: list[Truth]


class _Document(NamedTuple):
    categories: list[str]
    pictures: dict[str, _Picture]


class _Labels:
    format = "COCO JSON"

    def __init__(self, document: _Document, name: str, pictures: Sequence[str]) -> None:
        self.name, self.categories, self._pictures = name, document.categories, document.pictures
        self._pairing = Pairing(self._pictures, pictures)

    def covers(self, name: str) -> bool:
        return self._pairing.find(name) is not None

    def of(self, name: str, size: tuple[int, int]) -> list[Truth] | None:
        key = self._pairing.find(name)
        if key is None:
            return None
        check_size(self.name, name, self._pictures[key].size, size)
        return self._pictures[key].truths


class CocoLabels(_Labels):
    def __init__(self, path: Path, name: str, pictures: Sequence[str] = ()) -> None:
        """`pictures` are all the names in the set, so that none gets the labels of its namesake."""
        super().__init__(_parse(read_text(path, name=name, max_bytes=MAX_JSON_BYTES), name), name, pictures)


class CocoFolders(_Labels):
    """Several files as one. Each speaks of the pictures of its folder or split, and has its own class ids."""

    def __init__(self, files: Files, documents: Sequence[str], name: str, pictures: Sequence[str]) -> None:
        class_ids: dict[str, int] = {}
        merged: dict[str, _Picture] = {}
        for file in sorted(documents):
            place, stem = f"{name}/{file}", PurePosixPath(file).stem
            folder = posixpath.join(posixpath.dirname(file), stem.removeprefix(_PREFIX))
            document = _parse(decode_text(files.read(file), place), place)
            ids = [class_ids.setdefault(category, len(class_ids)) for category in document.categories]
            for key, picture in document.pictures.items():
                truths = [truth._replace(class_id=ids[truth.class_id]) for truth in picture.truths]
                if (path := posixpath.join(folder, key)) in merged:
                    raise KilnError(f"{place} and another COCO file both list {key}. Name the one that you mean.")
                merged[path] = picture._replace(truths=truths)
        super().__init__(_Document(list(class_ids), merged), name, pictures)


def coco_documents(names: Iterable[str], pictures: Iterable[str], read: Callable[[str], bytes]) -> list[str]:
    """Return the COCO files among these. Where some are named for instances, the others hold captions or keypoints."""
    stems = {PurePosixPath(each).stem for each in pictures}
    found = [each for each in names if each.lower().endswith(".json") and PurePosixPath(each).stem not in stems]
    instances = [each for each in found if PurePosixPath(each).name.startswith(_PREFIX)]
    return instances or [each for each in found if each.endswith(".coco.json") or _has_coco_keys(read(each))]


def listed_files(data: bytes) -> list[str]:
    """Return the pictures that a COCO file names, quickly, and even if it is damaged."""
    values = re.findall(r'"file_name"\s*:\s*("(?:[^"\\]|\\.)*")', data.decode(json.detect_encoding(data), "replace"))
    try:
        return [name.replace("\\", "/") for name in json.loads(f"[{','.join(values)}]")]
    except ValueError:
        return [value[1:-1] for value in values]


def _has_coco_keys(data: bytes) -> bool:
    text = data.decode(json.detect_encoding(data), "replace")
    return '"images"' in text and '"file_name"' in text


def _parse(text: str, name: str) -> _Document:
    try:
        return _read(json.loads(text), name)
    except json.JSONDecodeError as error:
        is_cut = error.pos >= len(error.doc.rstrip()) or error.msg.startswith("Unterminated")
        found = "The file is cut off" if is_cut else f"Found {error.doc[error.pos :][:20]!r}"
        raise KilnError(f"{name}, line {error.lineno}: this is not JSON ({error.msg}). {found}.") from None
    except (KeyError, TypeError, ValueError, AttributeError, OverflowError, RecursionError) as error:
        raise KilnError(
            f"{name} is not in COCO's format ({type(error).__name__}: {error}). It needs `images`, `categories`, "
            "and `annotations` with a `bbox` each."
        ) from None


def _read(data: Any, name: str) -> _Document:
    """Some tools write numbers as text, in one list and not in another."""
    categories = _real_categories(data)
    class_ids = {_id(category["id"]): index for index, category in enumerate(categories)}
    _check_ids(categories, "name", "categories", name)
    _check_ids(data["images"], "file_name", "images", name)
    truths: dict[object, list[Truth]] = defaultdict(list)
    pictures: dict[str, _Picture] = {}
    for each in data["images"]:
        file, picture_id = str(each["file_name"]).replace("\\", "/"), _id(each["id"])
        if file in pictures and pictures[file].id != picture_id:
            raise KilnError(f"{name} lists {file} twice, under two ids. Give the pictures distinct names.")
        size = int(float(each.get("width") or 0)), int(float(each.get("height") or 0))
        pictures[file] = _Picture(picture_id, size, truths[picture_id])
    for each in data["annotations"]:
        left, top, width, height = map(float, each["bbox"])
        if not math.isfinite(left + top + width + height):
            raise KilnError(f"{name}: an annotation has the bbox {each['bbox']}. Correct it or remove it.")
        if (class_id := class_ids.get(_id(each["category_id"]))) is None:
            raise KilnError(f"{name}: an annotation has category_id {each['category_id']}, which is not listed.")
        truth = Truth(class_id, (left, top, width, height), bool(float(each.get("iscrowd") or 0)))
        truths[_id(each["image_id"])].append(truth)
    return _Document([str(category["name"]) for category in categories], pictures)


def _check_ids(entries: Iterable[Any], key: str, what: str, name: str) -> None:
    seen: dict[object, object] = {}
    for each in entries:
        if (first := seen.setdefault(_id(each["id"]), each[key])) != each[key]:
            raise KilnError(
                f"{name} gives the id {each['id']} to two {what}, {first} and {each[key]}, so their annotations cannot "
                "be told apart. If two files were merged, give the second one's ids new numbers."
            )


def _id(value: Any) -> Any:
    return int(value) if isinstance(value, str) and value.isdecimal() else value


def _real_categories(data: Any) -> list[Any]:
    """In the order of their ids. Roboflow puts the project's name first, as the parent of all the classes."""
    categories = sorted(data["categories"], key=lambda category: _id(category["id"]))
    if len(categories) < 2:
        return categories
    first, *rest = categories
    is_parent = all(each.get("supercategory") == str(first["name"]) for each in rest)
    is_used = any(_id(each["category_id"]) == _id(first["id"]) for each in data["annotations"])
    return rest if is_parent and not is_used else categories
