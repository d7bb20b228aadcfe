"""The .weights file: a header, then float32 arrays in the order of the layers."""

import math
import struct
from pathlib import Path
from typing import Protocol

import numpy as np

from edgekiln.errors import KilnError
from edgekiln.runtime.arrays import Array
from edgekiln.sources.darknet.cfg import Section
from edgekiln.sources.darknet.limits import MAX_PARAMETERS

BATCH_NORM_EPSILON = 1e-5
_OTHER_FORMATS = {
    b"\x80\x02": "a pickle, such as a PyTorch checkpoint",
    b"PK\x03\x04": "a zip archive, such as a PyTorch checkpoint",
    b"\x89HDF": "an HDF5 file, such as a Keras model",
    b"\x1f\x8b": "a gzip archive",
    b"version https://git-lfs": "a Git LFS pointer (run `git lfs pull`)",
    b"<": "a web page",
    b"[net]": "a cfg",
}


class Weights(Protocol):
    def take(self, section: Section, what: str, *shape: int) -> Array:
        """The next array: a bias, scale, mean, variance, kernel or mix."""


class WeightCounter:
    """Stands in for a file, to learn how many values a cfg needs without reading or allocating any."""

    def __init__(self) -> None:
        self.count = 0
        self.ends: dict[int, Section] = {}  # the section whose arrays end at each count

    def take(self, section: Section, what: str, *shape: int) -> Array:
        self.count += math.prod(shape)
        if self.count > MAX_PARAMETERS:
            raise section.error(f"the model has more than {MAX_PARAMETERS:,} weights by here, which is the limit.")
        if what == "kernel":
            self.ends[self.count] = section
        return np.broadcast_to(np.float32(1), shape)


class WeightFile:
    def __init__(self, path: Path, name: str, count: int) -> None:
        """`count` is the number of values that the cfg needs."""
        self.path, self.name = path, name
        try:
            self.size = path.stat().st_size
            with path.open("rb") as file:
                start = file.read(64)
        except OSError as error:
            raise KilnError(f"{name} cannot be read: {error.strerror}.") from None
        self.header_size = self._header_size(start, self.size - 4 * count)
        self._offset = self.header_size

    def _header_size(self, start: bytes, room: int) -> int:
        for mark, what in _OTHER_FORMATS.items():
            if start.lstrip().startswith(mark):
                raise KilnError(f"{self.name} is {what}, and not Darknet weights.")
        if len(start) < 20:
            raise KilnError(
                f"{self.name} has {self.size} bytes, too few for Darknet weights. Copy or download it again."
            )
        major, minor, revision = struct.unpack_from("<3i", start)
        if not all(0 <= number < 1000 for number in (major, minor, revision)):
            raise KilnError(f"{self.name} does not begin with a Darknet version, such as 0.2.5. Is it the right file?")
        # PyTorch's ports of YOLO write four or five int32 whatever the version. A fifth is 0, and a first bias is not.
        if room == (20 if start[16:20] == bytes(4) else 16):
            return room
        return 20 if major * 10 + minor >= 2 else 16

    def take(self, section: Section, what: str, *shape: int) -> Array:
        values = np.fromfile(self.path, "<f4", math.prod(shape), offset=self._offset).reshape(shape)
        self._offset += values.nbytes
        if not np.isfinite(values).all():
            found = "NaN or infinite values"
        elif what == "variance" and values.min() <= -BATCH_NORM_EPSILON:  # Darknet takes the root of their sum
            found = "negative values"
        else:
            return values
        raise KilnError(
            f"{self.name} has {found} in the {what} of [{section.kind}] at {section.file}, line {section.line}. "
            "Either the training diverged, or the file is damaged or belongs to another cfg. Try an earlier checkpoint."
        )
