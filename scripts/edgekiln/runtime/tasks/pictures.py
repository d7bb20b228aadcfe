"""Reading a picture and fitting it to a network's input."""

from pathlib import Path
from typing import Tuple

import cv2
import numpy as np

from ..arrays import Array
from ..errors import KilnError
from .spec import Spec

SUFFIXES = (".bmp", ".jfif", ".jpe", ".jpeg", ".jpg", ".pgm", ".png", ".ppm", ".tif", ".tiff", ".webp")
LETTERBOX_GREY = 128


def decode_picture(data: bytes, name: str) -> Array:
    """Return 8-bit BGR, upright by its EXIF tag, whatever colours and depth the file has."""
    try:
        picture = cv2.imdecode(np.frombuffer(data, np.uint8), cv2.IMREAD_COLOR) if data else None
    except cv2.error:
        picture = None
    if picture is None:
        raise KilnError(f"{name} ({len(data):,} bytes) is not a picture that can be read. Replace or remove it.")
    return picture


def read_picture(path: Path) -> Array:
    try:
        return decode_picture(path.read_bytes(), str(path))
    except OSError as error:
        raise KilnError(f"{path} cannot be read: {error.strerror}.") from None


def fitted_size(spec: Spec, width: int, height: int) -> Tuple[int, int]:
    """The size that a picture has inside the network's input. Darknet truncates the shorter side."""
    if not spec.letterbox:
        return spec.width, spec.height
    if spec.width * height < spec.height * width:
        return spec.width, max(1, height * spec.width // width)
    return max(1, width * spec.height // height), spec.height


def prepare(picture: Array, spec: Spec) -> Array:
    """Turn a BGR picture into the network's pixels: uint8, height x width x channels, RGB or grey."""
    width, height = fitted_size(spec, picture.shape[1], picture.shape[0])
    resized = cv2.resize(picture, (width, height), interpolation=cv2.INTER_LINEAR)
    coloured = cv2.cvtColor(resized, cv2.COLOR_BGR2GRAY if spec.channels == 1 else cv2.COLOR_BGR2RGB)
    pixels = np.full((spec.height, spec.width, spec.channels), LETTERBOX_GREY, np.uint8)
    top, left = (spec.height - height) // 2, (spec.width - width) // 2
    pixels[top : top + height, left : left + width] = coloured.reshape(height, width, spec.channels)
    return pixels


def to_float(pixels: Array) -> Array:
    """The input of a float network: 1 x channels x height x width, in 0..1."""
    return np.ascontiguousarray(pixels.transpose(2, 0, 1)[None], np.float32) / np.float32(255)


def to_fixed(pixels: Array, position: int) -> Array:
    """The input of a DPU, as Vitis AI Library makes it: pixel / 256 at a fix position, truncated to int8."""
    return np.minimum(np.floor(pixels * np.float32(2.0**position / 256)), 127).astype(np.int8)
