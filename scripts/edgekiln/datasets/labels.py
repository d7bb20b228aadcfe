"""The true boxes of pictures, from COCO JSON or from Darknet's .txt files."""

import json
import math
import os
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple, Protocol

from edgekiln.datasets.files import Files, is_hidden
from edgekiln.datasets.pairing import Pairing
from edgekiln.errors import KilnError
from edgekiln.text import decode_text, read_text

MAX_JSON_BYTES = 2 * 1024**3


class Truth(NamedTuple):
    class_id: int
    box: tuple[float, float, float, float]  # left, top, width, height, in pixels
    crowd: bool = False


class Labels(Protocol):
    categories: list[str]  # what the class ids mean; empty where they are the model's own
    name: str  # for messages

    def covers(self, name: str) -> bool:
        """Whether the labels say what is in this picture, even if that is nothing."""

    def of(self, name: str, size: tuple[int, int]) -> list[Truth] | None:
        """The objects in a picture of this width and height, or None if the labels do not know the picture."""


class _Picture(NamedTuple):
    id: object
    size: tuple[int, int]  # zeros if it is not stated


class CocoLabels:
    def __init__(self, path: Path, name: str, pictures: Sequence[str] = ()) -> None:
        """`pictures` are all the names in the set, so that none gets the labels of its namesake."""
        self.name = name
        try:
            data = json.loads(read_text(path, name=name, max_bytes=MAX_JSON_BYTES))
            self._read(data)
        except json.JSONDecodeError as error:
            is_cut = error.pos >= len(error.doc.rstrip()) or error.msg.startswith("Unterminated")
            found = "The file is cut off" if is_cut else f"Found {error.doc[error.pos :][:20]!r}"
            raise KilnError(f"{name}, line {error.lineno}: this is not JSON ({error.msg}). {found}.") from None
        except (KeyError, TypeError, ValueError, AttributeError, OverflowError, RecursionError) as error:
            raise KilnError(
                f"{name} is not in COCO's format ({type(error).__name__}: {error}). It needs `images`, `categories`, "
                "and `annotations` with a `bbox` each."
            ) from None
        self._pairing = Pairing(self._pictures, pictures)

    def _read(self, data: Any) -> None:
        """Some tools write numbers as text, in one list and not in another."""
        categories = _real_categories(data)
        self.categories = [str(category["name"]) for category in categories]
        class_ids = {_id(category["id"]): index for index, category in enumerate(categories)}
        self._pictures: dict[str, _Picture] = {}
        for each in data["images"]:
            file = str(each["file_name"]).replace("\\", "/")
            if file in self._pictures and self._pictures[file].id != _id(each["id"]):
                raise KilnError(f"{self.name} lists {file} twice, under two ids. Give the pictures distinct names.")
            size = int(float(each.get("width") or 0)), int(float(each.get("height") or 0))
            self._pictures[file] = _Picture(_id(each["id"]), size)
        self._truths: dict[object, list[Truth]] = defaultdict(list)
        for each in data["annotations"]:
            left, top, width, height = map(float, each["bbox"])
            if not math.isfinite(left + top + width + height):
                raise KilnError(f"{self.name}: an annotation has the bbox {each['bbox']}. Correct it or remove it.")
            if (class_id := class_ids.get(_id(each["category_id"]))) is None:
                raise KilnError(
                    f"{self.name}: an annotation has category_id {each['category_id']}, which is not listed."
                )
            truth = Truth(class_id, (left, top, width, height), bool(float(each.get("iscrowd") or 0)))
            self._truths[_id(each["image_id"])].append(truth)

    def covers(self, name: str) -> bool:
        return self._pairing.find(name) is not None

    def of(self, name: str, size: tuple[int, int]) -> list[Truth] | None:
        key = self._pairing.find(name)
        if key is None:
            return None
        stated = self._pictures[key].size
        if all(stated) and stated != size:
            cause = "EXIF rotation" if stated == size[::-1] else "a resize"
            raise KilnError(
                f"{self.name} says that {name} is {stated[0]}x{stated[1]}, but it is {size[0]}x{size[1]}. "
                f"The boxes were probably drawn before {cause}. Export the pictures and the labels together."
            )
        return self._truths[self._pictures[key].id]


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


class DarknetLabels:
    """One .txt a picture, with a line an object: class, centre x, centre y, width, height, as fractions."""

    def __init__(self, files: Files, name: str, pictures: Sequence[str] = ()) -> None:
        self.categories: list[str] = []
        self._files, self.name = files, name
        texts = [each for each in files.names() if each.lower().endswith(".txt") and not is_hidden(each)]
        if not texts:
            raise KilnError(
                f"{name} has no .txt files. `labels` takes Darknet's, one for each picture, or a COCO JSON file: "
                "name that file itself, with `member:` if it is in an archive."
            )
        self._names = {each[:-4]: each for each in texts}
        self._pairing = Pairing(self._names, (os.path.splitext(each)[0] for each in pictures))

    def covers(self, name: str) -> bool:
        """In this format a picture with no file holds no objects."""
        return True

    def of(self, name: str, size: tuple[int, int]) -> list[Truth] | None:
        key = self._pairing.find(os.path.splitext(name)[0])
        if key is None:
            return None
        place = f"{self.name.rstrip('/')}/{self._names[key]}"
        lines = (line.partition("#")[0] for line in decode_text(self._files.read(self._names[key]), place).split("\n"))
        return [
            _read_line(line, size, f"{place}, line {number}") for number, line in enumerate(lines, 1) if line.strip()
        ]


def _read_line(line: str, size: tuple[int, int], place: str) -> Truth:
    try:
        class_id, x, y, width, height = map(float, line.split())
    except ValueError:
        class_id = x = y = width = height = math.nan
    are_fractions = all(-0.5 <= each <= 1.5 for each in (x, y, width, height)) and min(width, height) >= 0
    if not (class_id >= 0 and class_id.is_integer() and are_fractions):
        raise KilnError(
            f"{place}: found {line.strip()[:80]!r}, and expected a class id, then the centre's x and y, the width and "
            "the height as fractions of the picture, such as '2 0.5 0.4 0.2 0.1'."
        )
    return Truth(
        int(class_id), ((x - width / 2) * size[0], (y - height / 2) * size[1], width * size[0], height * size[1])
    )
