"""What a program must know to feed a detector and read its outputs. The manifest holds it as `detector`."""

from typing import Any, Dict, NamedTuple, Tuple


class Head(NamedTuple):
    """One raw output and how to decode it."""

    output: str
    anchors: Tuple[Tuple[float, float], ...]  # width and height, in pixels of the network's input
    kind: str = "yolo"  # yolo, region or gaussian
    scale_x_y: float = 1.0
    new_coords: bool = False  # the output is already logistic, and a size is 4t² anchors
    softmax: bool = False  # region only: without it, class scores are taken as they are
    logistic: bool = False  # the graph leaves out the output's own sigmoid, so decoding begins with it

    @property
    def box_fields(self) -> int:
        """How many values of each anchor come before the objectness."""
        return 8 if self.kind == "gaussian" else 4


class Spec(NamedTuple):
    """A detector's input, classes, heads and overlap test."""

    width: int
    height: int
    channels: int
    labels: Tuple[str, ...]
    heads: Tuple[Head, ...]
    letterbox: bool = False
    nms_kind: str = "iou"  # iou, or diou: IoU less (d²/c²) ** nms_beta
    nms_beta: float = 0.6
    outputs: str = "heads"  # or boxes: one N x 6 output of left, top, right, bottom in input pixels, score and class

    def to_json(self) -> Dict[str, Any]:
        heads = [dict(head._asdict(), anchors=[list(pair) for pair in head.anchors]) for head in self.heads]
        return dict(self._asdict(), labels=list(self.labels), heads=heads)

    @staticmethod
    def from_json(data: Dict[str, Any]) -> "Spec":
        heads = tuple(Head(**head)._replace(anchors=tuple(map(tuple, head["anchors"]))) for head in data["heads"])
        return Spec(**data)._replace(labels=tuple(data["labels"]), heads=heads)
