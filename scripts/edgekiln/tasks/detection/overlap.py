"""The IoU of every pair of boxes from two lists."""

from collections.abc import Sequence

import numpy as np

from edgekiln.datasets.labels import Truth
from edgekiln.runtime.arrays import Array
from edgekiln.runtime.tasks.detection.boxes import Detection, iou

SAME_OBJECT = 0.5  # the IoU that AP50 asks for


def overlaps(first: Sequence[Truth | Detection], second: Sequence[Truth | Detection]) -> Array:
    """Return the IoU of each box in `first` with each in `second`. A box that is not finite overlaps nothing."""
    rows, columns = (np.array([each.box for each in side], np.float64).reshape(-1, 4) for side in (first, second))
    with np.errstate(invalid="ignore", over="ignore"):
        result: Array = np.nan_to_num(iou(rows[:, None], columns))
    return result
