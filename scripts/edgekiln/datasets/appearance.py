"""How a set of pictures looks, to tell whether two sets are alike."""

from dataclasses import replace
from typing import NamedTuple

import cv2
import numpy as np

from edgekiln.datasets.dataset import Dataset
from edgekiln.runtime.arrays import Array

_PICTURES = 16
_SIDE = 128
_DEEP_FORMATS = (b"\x89PNG", b"II*\0", b"MM\0*", b"P5", b"P6")  # how the files start that can hold 16 bits
_MOST_BITS = 14  # data of up to this depth leaves three quarters of a 16-bit range unused


class Appearance(NamedTuple):
    """Means over pictures, on a scale of 0 to 255."""

    brightness: float
    contrast: float  # the standard deviation of a picture's grey levels
    colour: float  # a pixel's largest channel less its smallest
    detail: float  # the size of the Laplacian


def spread_out(dataset: Dataset, count: int = _PICTURES) -> Dataset:
    """Return a few pictures from all over the set."""
    indices = np.unique(np.linspace(0, len(dataset.samples) - 1, count).round().astype(int))
    return replace(dataset, samples=[dataset.samples[index] for index in indices])


def measure_appearance(dataset: Dataset) -> Appearance:
    def measure(picture: Array) -> tuple[float, ...]:
        small = cv2.resize(picture, (_SIDE, _SIDE), interpolation=cv2.INTER_AREA)
        grey = small.mean(axis=2)
        return grey.mean(), grey.std(), np.ptp(small, axis=2).mean(), np.abs(cv2.Laplacian(grey, -1)).mean()

    return Appearance(*np.mean([measure(sample.picture()) for sample in spread_out(dataset).samples], axis=0).tolist())


def unused_depth(dataset: Dataset) -> str | None:
    """Return a message if the pictures are 16-bit files of a camera's 10, 12 or 14 bits, which read as near black."""
    peak = 0
    for sample in spread_out(dataset).samples:
        data = sample.read()
        raw = (
            cv2.imdecode(np.frombuffer(data, np.uint8), cv2.IMREAD_ANYDEPTH) if data.startswith(_DEEP_FORMATS) else None
        )
        if raw is None or raw.dtype != np.uint16:
            return None
        peak = max(peak, int(raw.max()))
    bits = max(peak.bit_length() + peak.bit_length() % 2, 8)
    if not peak or bits > _MOST_BITS:
        return None
    return (
        f"The files have 16 bits a value but hold {bits}-bit data (the largest value is {peak:,}), so they read as "
        f"near black. Multiply the values by {2 ** (16 - bits)}, or save the pictures with 8 bits."
    )
