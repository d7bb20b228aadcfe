"""The decoders of heads that have one box a cell: YOLOv8's and its relatives', and YOLOX's."""

from typing import TYPE_CHECKING, Any, Dict, Mapping, NamedTuple, Sequence, Tuple

import numpy as np

from ...arrays import Array, sigmoid, softmax
from .boxes import Candidates, over_threshold

if TYPE_CHECKING:
    from ..spec import Spec

LARGEST_EXPONENT = 20


class DistanceHead(NamedTuple):
    """Two raw outputs: the distances from each cell's centre to a box's sides, and the logits of its classes.

    The sides are left, top, right and bottom, and their unit is a cell. With one bin, a channel is the distance. With
    more, a side has a channel for each of 0, 1, 2 and so on, and the distance is their mean under a softmax (DFL).
    """

    box: str
    classes: str
    bins: int = 16
    kind: str = "dfl"

    @property
    def task(self) -> str:
        return "detect"

    @property
    def tensors(self) -> Tuple[str, ...]:
        return self.box, self.classes

    def to_json(self) -> Dict[str, Any]:
        return dict(self._asdict())

    @staticmethod
    def from_json(data: Mapping[str, Any]) -> "DistanceHead":
        return DistanceHead(**data)

    def candidates(self, outputs: Sequence[Array], spec: "Spec", threshold: float) -> Candidates:
        box, classes = outputs
        row, column = np.nonzero(sigmoid(classes.max(axis=0).astype(np.float64)) > threshold)
        sides = box[:, row, column].astype(np.float64).reshape(4, self.bins, len(row))
        distances = np.arange(self.bins) @ softmax(sides, axis=1) if self.bins > 1 else sides[:, 0]
        centres = np.stack([column, row]) + 0.5 + (distances[2:] - distances[:2]) / 2
        boxes = np.vstack([centres, distances[:2] + distances[2:]]).T / (box.shape[:0:-1] * 2)
        return over_threshold(boxes, sigmoid(classes[:, row, column].T.astype(np.float64)), threshold, spec.best_class)


class YoloxHead(NamedTuple):
    """Three raw outputs. A box is its centre's offset from the cell's corner and the log of its size, in cells."""

    box: str
    objectness: str
    classes: str
    kind: str = "yolox"

    @property
    def task(self) -> str:
        return "detect"

    @property
    def tensors(self) -> Tuple[str, ...]:
        return self.box, self.objectness, self.classes

    def to_json(self) -> Dict[str, Any]:
        return dict(self._asdict())

    @staticmethod
    def from_json(data: Mapping[str, Any]) -> "YoloxHead":
        return YoloxHead(**data)

    def candidates(self, outputs: Sequence[Array], spec: "Spec", threshold: float) -> Candidates:
        row, column = np.nonzero(sigmoid(outputs[1][0].astype(np.float64)) > threshold)
        box, objectness, classes = (output[:, row, column].T.astype(np.float64) for output in outputs)
        centres, sizes = np.stack([column, row], axis=1) + box[:, :2], np.exp(np.minimum(box[:, 2:], LARGEST_EXPONENT))
        boxes = np.hstack([centres, sizes]) / (outputs[0].shape[:0:-1] * 2)
        return over_threshold(boxes, sigmoid(objectness) * sigmoid(classes), threshold, spec.best_class)
