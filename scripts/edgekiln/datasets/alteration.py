"""A change to a picture that gives a network other activations, and keeps every object whole."""

from typing import NamedTuple, Self

import cv2
import numpy as np

from edgekiln.runtime.arrays import Array

Box = tuple[float, float, float, float]

_MARGINS = 0.01, 0.08  # the least and the most, as fractions of the side
_GAINS = 0.85, 1.15


class Alteration(NamedTuple):
    """Margins in pixels, and a gain. Nothing is mirrored: that would change the meaning of text and of arrows."""

    top: int
    bottom: int
    left: int
    right: int
    gain: float

    @classmethod
    def draw(cls, seed: int, shape: tuple[int, ...]) -> Self:
        """Choose one at random for a picture of this height and width."""
        random = np.random.default_rng(seed)
        top, bottom, left, right = np.ceil(random.uniform(*_MARGINS, 4) * np.repeat(shape[:2], 2)).astype(int).tolist()
        return cls(top, bottom, left, right, round(random.uniform(*_GAINS), 2))

    def apply(self, picture: Array) -> Array:
        framed = cv2.copyMakeBorder(picture, self.top, self.bottom, self.left, self.right, cv2.BORDER_REPLICATE)
        return cv2.convertScaleAbs(framed, alpha=self.gain)

    def move(self, box: Box) -> Box:
        return box[0] + self.left, box[1] + self.top, box[2], box[3]
