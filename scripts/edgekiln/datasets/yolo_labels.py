"""Labels as Darknet and Ultralytics keep them: one .txt a picture, with a row an object."""

import math
import os
from collections.abc import Sequence

from edgekiln.datasets.files import Files, is_hidden
from edgekiln.datasets.labels import Truth
from edgekiln.datasets.pairing import Pairing
from edgekiln.errors import KilnError
from edgekiln.text import decode_text

_VISIBILITIES = {0, 1, 2}  # of a keypoint: not labelled, hidden, visible


class YoloLabels:
    """A row is a class id, then a box, a box with keypoints, or a polygon, all in fractions of the picture."""

    format = "YOLO .txt files"

    def __init__(
        self,
        files: Files,
        name: str,
        pictures: Sequence[str] = (),
        categories: Sequence[str] = (),
        keypoints: bool | None = None,
    ) -> None:
        self._files, self.name, self.categories, self._keypoints = files, name, list(categories), keypoints
        texts = [each for each in files.names() if each.lower().endswith(".txt") and not is_hidden(each)]
        self._names = {each[:-4]: each for each in texts}
        self._pairing = Pairing(self._names, (os.path.splitext(each)[0] for each in pictures))

    def covers(self, name: str) -> bool:
        """In this format a picture with no file holds no objects."""
        return True

    def of(self, name: str, size: tuple[int, int]) -> list[Truth] | None:
        key = self._pairing.find(os.path.splitext(name)[0])
        if key is None:
            return None
        place = f"{self.name}/{self._names[key]}"
        lines = (line.partition("#")[0] for line in decode_text(self._files.read(self._names[key]), place).split("\n"))
        return [
            self._read(line, size, f"{place}, line {number}") for number, line in enumerate(lines, 1) if line.strip()
        ]

    def _read(self, line: str, size: tuple[int, int], place: str) -> Truth:
        try:
            class_id, *numbers = map(float, line.split())
        except ValueError:
            class_id, numbers = math.nan, []
        box = _box(numbers, self._keypoints)
        if not (class_id >= 0 and class_id.is_integer() and box):
            raise KilnError(
                f"{place}: found {line.strip()[:80]!r}, and expected a class id, then the centre's x and y, the width "
                "and the height as fractions of the picture, such as '2 0.5 0.4 0.2 0.1'. Keypoints may follow, or a "
                "polygon's corners may take the box's place."
            )
        if self.categories and class_id >= len(self.categories):
            raise KilnError(
                f"{place}: found class {class_id:.0f}, but the data set's `names` are those of classes 0 to "
                f"{len(self.categories) - 1}. Do they belong to these labels?"
            )
        left, top, width, height = box
        return Truth(int(class_id), (left * size[0], top * size[1], width * size[0], height * size[1]))


def _box(numbers: list[float], keypoints: bool | None) -> tuple[float, float, float, float] | None:
    """Return the left, top, width and height, or None if the numbers are no box and no polygon."""
    rest = numbers[4:]
    if len(numbers) >= 4 and (not rest or (_are_keypoints(rest) if keypoints is None else keypoints)):
        x, y, width, height = numbers[:4]
        is_box = _are_fractions(numbers[:4]) and min(width, height) >= 0
        return (x - width / 2, y - height / 2, width, height) if is_box else None
    if len(numbers) < 6 or len(numbers) % 2 or not _are_fractions(numbers):
        return None
    xs, ys = numbers[::2], numbers[1::2]
    return min(xs), min(ys), max(xs) - min(xs), max(ys) - min(ys)


def _are_keypoints(numbers: list[float]) -> bool:
    """Whether these are triples of x, y and visibility. A polygon along the picture's edge also has 0s and 1s."""
    visibilities = set(numbers[2::3])
    if len(numbers) % 3 or not visibilities <= _VISIBILITIES:
        return False
    return len(numbers) % 2 == 1 or 2 in visibilities or not any(numbers)


def _are_fractions(numbers: list[float]) -> bool:
    return all(-0.5 <= each <= 1.5 for each in numbers)
