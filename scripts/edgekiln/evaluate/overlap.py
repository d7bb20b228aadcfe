"""The IoU of boxes, as COCO computes it."""

from collections.abc import Sequence

import numpy as np
from pycocotools import mask

from edgekiln.evaluate.labels import Truth
from edgekiln.runtime.arrays import Array
from edgekiln.runtime.decode import Detection

SAME_OBJECT = 0.5  # the IoU that AP50 asks for


def overlaps(first: Sequence[Truth | Detection], second: Sequence[Truth | Detection]) -> Array:
    """Return the IoU of each box in `first` with each in `second`. A box that is not finite overlaps nothing."""
    if not (first and second):
        return np.zeros((len(first), len(second)))
    boxes = (np.array([each.box for each in side], np.float64) for side in (first, second))
    result: Array = np.nan_to_num(mask.iou(*boxes, [0] * len(second)))
    return result
