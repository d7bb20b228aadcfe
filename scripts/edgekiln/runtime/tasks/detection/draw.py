"""Draws labelled boxes on a picture."""

import colorsys
import unicodedata
from typing import List, Sequence, Tuple

import cv2

from ...arrays import Array
from .boxes import Detection

_FONT = cv2.FONT_HERSHEY_DUPLEX
_INK = (28, 22, 20)
_GOLDEN_TURN = 0.381966  # hues this far apart stay distinct for any number of classes
_SPARE_ROWS = (1, -2, 2, -3)  # in tags' heights, down from the top of the box

Corners = Tuple[int, int, int, int]


def draw(picture: Array, detections: Sequence[Detection], labels: Sequence[str]) -> Array:
    """A copy of a BGR picture with the boxes on it. Lines and letters grow with the picture."""
    canvas = picture.copy()
    height, width = canvas.shape[:2]
    unit = max(height, width) / 800
    line, scale = max(2, round(3 * unit)), max(0.4, 0.62 * unit)
    boxes = [_corners(found, width, height) for found in detections]
    for found, box in reversed(list(zip(detections, boxes))):
        cv2.rectangle(canvas, box[:2], box[2:], _colour(found.class_id), line, cv2.LINE_AA)

    weight, margin = max(1, int(1.5 * scale + 0.3)), max(2, round(7 * scale))
    tags: List[Corners] = []
    texts = [f"{_lettering(labels, found.class_id)} {found.score:.0%}" for found in detections]
    for text, box in zip(texts, boxes):
        (text_width, text_height), _ = cv2.getTextSize(text, _FONT, scale, weight)
        tags.append(_place(box, text_width + 2 * margin, text_height + 5 * margin // 2, line, canvas, tags))
    for found, text, tag in reversed(list(zip(detections, texts, tags))):  # the best goes on top
        cv2.rectangle(canvas, tag[:2], tag[2:], _colour(found.class_id), cv2.FILLED)
        cv2.putText(canvas, text, (tag[0] + margin, tag[3] - 3 * margin // 2), _FONT, scale, _INK, weight, cv2.LINE_AA)
    return canvas


def _corners(found: Detection, width: int, height: int) -> Corners:
    left, top, across, down = found.box
    x1, x2 = (round(min(max(x, 0), width - 1)) for x in (left, left + across))
    y1, y2 = (round(min(max(y, 0), height - 1)) for y in (top, top + down))
    return x1, y1, x2, y2


def _place(box: Corners, width: int, height: int, line: int, canvas: Array, taken: Sequence[Corners]) -> Corners:
    """Put a tag above its box, or else inside or below it, or a few rows off, where it covers least of the others."""
    left = max(0, min(box[0] - (line + 1) // 2, canvas.shape[1] - width))
    tops = [box[1] - height, box[1], box[3], box[3] - height, *(box[1] + row * height for row in _SPARE_ROWS)]
    in_view = [top for top in tops if 0 <= top <= canvas.shape[0] - height]
    places = [(left, top, left + width, top + height) for top in in_view or [0]]
    return min(places, key=lambda place: sum(_shared_area(place, other) for other in taken))


def _shared_area(one: Corners, other: Corners) -> int:
    across, down = (min(one[axis + 2], other[axis + 2]) - max(one[axis], other[axis]) for axis in (0, 1))
    return max(across, 0) * max(down, 0)


def _colour(class_id: int) -> Tuple[int, ...]:
    """A light colour, in BGR, on which dark letters can be read."""
    red_green_blue = colorsys.hsv_to_rgb((0.125 + class_id * _GOLDEN_TURN) % 1, 0.62, 1)
    return tuple(round(255 * value) for value in reversed(red_green_blue))


def _lettering(labels: Sequence[str], class_id: int) -> str:
    """OpenCV's fonts have ASCII alone. Accents are dropped, and a label in another script shows as its number."""
    text = "".join(c for c in unicodedata.normalize("NFKD", labels[class_id]) if not unicodedata.combining(c))
    return text if all(" " <= character <= "~" for character in text) else f"class {class_id}"
