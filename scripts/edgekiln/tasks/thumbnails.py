"""Small pictures for the reports that show many."""

import base64

import cv2

from edgekiln.formats.jpeg import Jpeg
from edgekiln.runtime.arrays import Array

SIDE = 320
_BYTES = 30_000  # forty of these, in base64, keep a page under 2 MB
_QUALITIES = (90, 75, 50, 25, 10)


def thumbnail(picture: Array, size: tuple[int, int] | None = None, *, blocky: bool = False) -> Jpeg:
    """Fit a BGR picture to the page, in the proportions of `size` or its own. `blocky` keeps a map's cells sharp."""
    width, height = size or picture.shape[1::-1]
    scale = SIDE / max(width, height)
    width, height = max(1, round(width * scale)), max(1, round(height * scale))
    fitted = cv2.resize(picture, (width, height), interpolation=cv2.INTER_NEAREST if blocky else cv2.INTER_AREA)
    for quality in _QUALITIES:
        data = cv2.imencode(".jpg", fitted, [cv2.IMWRITE_JPEG_QUALITY, quality])[1].tobytes()
        if len(data) <= _BYTES:
            break
    return Jpeg(f"data:image/jpeg;base64,{base64.b64encode(data).decode()}", width, height)
