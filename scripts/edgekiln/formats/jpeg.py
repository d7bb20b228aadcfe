"""A picture as a small JPEG inside a page."""

import base64
from typing import NamedTuple

import cv2

from edgekiln.runtime.arrays import Array

SIDE = 640
_JPEG_BYTES = 100_000  # twelve of these, in base64, keep a page under 2 MB
_QUALITIES = (85, 75, 60, 45, 30, 15)


class Jpeg(NamedTuple):
    address: str  # a data: URL
    width: int
    height: int


def embed(picture: Array) -> Jpeg:
    """Return the picture at the page's size, and at the best quality that keeps within its share of the page."""
    fitted = fit_page(picture)
    for quality in _QUALITIES:
        data = cv2.imencode(".jpg", fitted, [cv2.IMWRITE_JPEG_QUALITY, quality])[1].tobytes()
        if len(data) <= _JPEG_BYTES:
            break
    return Jpeg(f"data:image/jpeg;base64,{base64.b64encode(data).decode()}", fitted.shape[1], fitted.shape[0])


def fit_page(picture: Array) -> Array:
    height, width = picture.shape[:2]
    scale = SIDE / max(height, width)
    size = max(1, round(width * scale)), max(1, round(height * scale))
    return cv2.resize(picture, size, interpolation=cv2.INTER_AREA if scale < 1 else cv2.INTER_CUBIC)
