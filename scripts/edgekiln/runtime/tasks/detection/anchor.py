"""The decoder of anchor heads: Darknet's [yolo], [Gaussian_yolo] and [region], and those of YOLOv5 and v7."""

from typing import TYPE_CHECKING, Any, Dict, List, Mapping, NamedTuple, Sequence, Tuple

import numpy as np

from ...arrays import Array, sigmoid, softmax
from ...errors import KilnError
from .boxes import Candidates, over_threshold

if TYPE_CHECKING:
    from ..spec import Spec


class AnchorHead(NamedTuple):
    """One raw output, which holds a box, an objectness and the class scores for each anchor of each cell."""

    output: str
    anchors: Tuple[Tuple[float, float], ...]  # width and height, in pixels of the network's input
    kind: str = "yolo"  # yolo, region or gaussian
    scale_x_y: float = 1.0
    new_coords: bool = False  # the output is already logistic, and a size is 4t² anchors
    softmax: bool = False  # region only: without it, class scores are taken as they are
    logistic: bool = False  # the graph leaves out the output's own sigmoid, so decoding begins with it

    @property
    def task(self) -> str:
        return "detect"

    @property
    def tensors(self) -> Tuple[str, ...]:
        return (self.output,)

    @property
    def box_fields(self) -> int:
        """How many values of each anchor come before the objectness."""
        return 8 if self.kind == "gaussian" else 4

    def to_json(self) -> Dict[str, Any]:
        return dict(self._asdict(), anchors=[list(pair) for pair in self.anchors])

    @staticmethod
    def from_json(data: Mapping[str, Any]) -> "AnchorHead":
        return AnchorHead(**data)._replace(anchors=tuple(map(tuple, data["anchors"])))

    def candidates(self, outputs: Sequence[Array], spec: "Spec", threshold: float) -> Candidates:
        (output,) = outputs
        _, rows, columns = output.shape
        fields = (sigmoid(output) if self.logistic else output).reshape(len(self.anchors), -1, rows, columns)
        squash = (lambda values: values) if self.new_coords else sigmoid
        objectness = squash(fields[:, self.box_fields])
        # Raw region scores can exceed 1, so a low objectness does not rule a cell out there.
        floor = -1.0 if self.kind == "region" and not self.softmax else threshold
        anchor, row, column = np.nonzero(objectness > floor)
        cells = fields[anchor, :, row, column].astype(np.float64)
        confidence = objectness[anchor, row, column]

        box, classes = cells[:, : self.box_fields], cells[:, self.box_fields + 1 :]
        if self.kind == "gaussian":
            confidence = confidence * (1 - sigmoid(box[:, 1::2]).mean(axis=1))
            box = box[:, 0::2]
        if self.softmax:
            classes = softmax(classes, axis=1)
        elif self.kind != "region":
            classes = squash(classes)

        offsets = squash(box[:, :2]) * self.scale_x_y - (self.scale_x_y - 1) / 2
        centres = (np.stack([column, row], axis=1) + offsets) / [columns, rows]
        growth = 4 * box[:, 2:] ** 2 if self.new_coords else np.exp(np.minimum(box[:, 2:], 30))
        sizes = growth * np.array(self.anchors)[anchor] / [spec.width, spec.height]
        return over_threshold(np.hstack([centres, sizes]), classes * confidence[:, None], threshold, spec.best_class)


def anchor_heads(spec: "Spec") -> List[AnchorHead]:
    """Return a model's heads, for code that knows only anchor heads. Any other kind is refused by name."""
    heads = [head for head in spec.heads if isinstance(head, AnchorHead)]
    if len(heads) < len(spec.heads):
        kinds = ", ".join(sorted({head.kind for head in spec.heads}))
        raise KilnError(f"This target takes only anchor heads, and the model's are {kinds}. Choose another device.")
    return heads
