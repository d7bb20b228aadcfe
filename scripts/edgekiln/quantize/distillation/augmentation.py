"""Data augmentation for distillation. The samples need no labels, since the teacher gives their targets."""

import cv2
import numpy as np

from edgekiln.runtime.arrays import Array

_ZOOM = 0.2  # of its logarithm
_SHIFT = 0.15  # of the width and height


def augment(pixels: Array, random: np.random.Generator) -> Array:
    """Zoom, shift and perhaps mirror a picture. Its reflection fills the rest of the frame."""
    height, width, _ = pixels.shape
    size = np.array([width, height])
    zooms = np.exp(random.uniform(-_ZOOM, _ZOOM)) * np.array([random.choice([-1, 1]), 1])
    shifts = size * ((1 - zooms) / 2 + random.uniform(-_SHIFT, _SHIFT, 2))
    moved = cv2.warpAffine(
        pixels, np.column_stack([np.diag(zooms), shifts]), (width, height), borderMode=cv2.BORDER_REFLECT
    )
    return moved.reshape(pixels.shape)
