"""Reading a picture and fitting it to a network's input."""

from pathlib import Path
from typing import Optional, Tuple

import cv2
import numpy as np

from ..arrays import Array
from ..errors import KilnError
from .picture_files import JPEG_END, JPEG_START, PNG_START, stated_size, with_png_end
from .spec import Spec

SUFFIXES = (".bmp", ".jfif", ".jpe", ".jpeg", ".jpg", ".mpo", ".pgm", ".png", ".ppm", ".tif", ".tiff", ".webp")
MAX_PIXELS = 250_000_000
_FILLER = b"\xaa\x55\xaa"


def decode_picture(data: bytes, name: str) -> Array:
    """Return 8-bit BGR, upright by its EXIF tag, whatever colours and depth the file has."""
    size = stated_size(data)
    if size and size[0] * size[1] > MAX_PIXELS:
        raise KilnError(
            f"{name} is {size[0]:,} x {size[1]:,} pixels, and the limit is {MAX_PIXELS // 10**6} million pixels. "
            "Shrink it, or cut it into tiles."
        )
    picture = _decode(data)
    if picture is None:
        picture = _decode_unfinished(data)
    if picture is None:
        cause = " It is cut off or damaged, or its values are not of 8 or 16 bits." if size else ""
        raise KilnError(f"{name} ({len(data):,} bytes) is not a picture that can be read.{cause} Replace or remove it.")
    return picture


def _decode(data: bytes) -> Optional[Array]:
    try:
        return cv2.imdecode(np.frombuffer(data, np.uint8), cv2.IMREAD_COLOR) if data else None
    except cv2.error:
        return None


def _decode_unfinished(data: bytes) -> Optional[Array]:
    """Some cameras and downloads leave out a file's end marker. It is read if all of its pixels are there."""
    if data.startswith(PNG_START):
        return _decode(with_png_end(data))
    if not data.startswith(JPEG_START):
        return None
    # libjpeg makes up the pixels of a cut-off file, and only then do further bytes change them.
    body = data.rstrip(b"\xff")
    picture = _decode(body + JPEG_END)
    if picture is None:
        return None
    other = _decode(body + _FILLER * 16)  # with no marker after it, libjpeg prints no warning
    if other is None:
        other = _decode(body + _FILLER + JPEG_END)
    return picture if other is not None and np.array_equal(picture, other) else None


def read_picture(path: Path) -> Array:
    try:
        return decode_picture(path.read_bytes(), str(path))
    except OSError as error:
        raise KilnError(f"{path} cannot be read: {error.strerror}.") from None


def fitted_size(spec: Spec, width: int, height: int) -> Tuple[int, int]:
    """The size that a picture is resized to. Darknet and YOLOX truncate a side, and Ultralytics rounds it."""
    if spec.resize == "center-crop":  # as torchvision does it
        if spec.width * height > spec.height * width:
            return spec.width, height * spec.width // width
        return width * spec.height // height, spec.height
    if spec.resize:
        ratio = min(spec.height / height, spec.width / width)
        if spec.resize == "letterbox":
            return max(1, round(width * ratio)), max(1, round(height * ratio))
        return max(1, int(width * ratio)), max(1, int(height * ratio))
    if not spec.letterbox:
        return spec.width, spec.height
    if spec.width * height < spec.height * width:
        return spec.width, max(1, height * spec.width // width)
    return max(1, width * spec.height // height), spec.height


def corner(spec: Spec, fitted: Tuple[int, int]) -> Tuple[int, int]:
    """Where the resized picture's top left pixel lies in the network's input. A crop puts it outside."""
    if spec.resize == "letterbox-top-left":
        return 0, 0
    if spec.resize == "center-crop":
        return -round((fitted[0] - spec.width) / 2), -round((fitted[1] - spec.height) / 2)
    return (spec.width - fitted[0]) // 2, (spec.height - fitted[1]) // 2


def placement(spec: Spec, width: int, height: int) -> Tuple[Array, Array]:
    """The corner and the size by which boxes are mapped back to a picture, in pixels of the network's input."""
    network = np.array([spec.width, spec.height], np.float64)
    fitted = fitted_size(spec, width, height)
    if not spec.resize:  # Darknet takes the picture to be centred exactly
        return (network - fitted) / 2, np.array(fitted, np.float64)
    ratios = network / (width, height)
    ratio = ratios.max() if spec.resize == "center-crop" else ratios.min()
    return np.array(corner(spec, fitted), np.float64), ratio * np.array([width, height])


def prepare(picture: Array, spec: Spec) -> Array:
    """Turn a BGR picture into the network's pixels: uint8, height x width x channels, in the spec's colours."""
    width, height = fitted_size(spec, picture.shape[1], picture.shape[0])
    # Classifiers are trained on pictures that were shrunk with antialiasing, and detectors on ones that were not.
    averaged = spec.resize == "center-crop" and width < picture.shape[1]
    resized = cv2.resize(picture, (width, height), interpolation=cv2.INTER_AREA if averaged else cv2.INTER_LINEAR)
    coloured = (
        resized if spec.bgr else cv2.cvtColor(resized, cv2.COLOR_BGR2GRAY if spec.channels == 1 else cv2.COLOR_BGR2RGB)
    )
    coloured = coloured.reshape(height, width, spec.channels)
    left, top = corner(spec, (width, height))
    if spec.resize == "center-crop":
        return np.ascontiguousarray(coloured[-top : spec.height - top, -left : spec.width - left])
    pixels = np.full((spec.height, spec.width, spec.channels), spec.pad, np.uint8)
    pixels[top : top + height, left : left + width] = coloured
    return pixels


def to_float(pixels: Array) -> Array:
    """The input of a float network: 1 x channels x height x width, in 0..1."""
    return np.ascontiguousarray(pixels.transpose(2, 0, 1)[None], np.float32) / np.float32(255)


def to_fixed(pixels: Array, position: int) -> Array:
    """The input of a DPU, as Vitis AI Library makes it: pixel / 256 at a fix position, truncated to int8."""
    return np.minimum(np.floor(pixels * np.float32(2.0**position / 256)), 127).astype(np.int8)
