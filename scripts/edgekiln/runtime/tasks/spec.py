"""What a program must know to feed a model and read its outputs. The manifest holds it as `detector`."""

from typing import Any, Dict, List, NamedTuple, Sequence, Tuple

from ..arrays import Array
from .decoders import Decoder, read_decoder


class Spec(NamedTuple):
    """A model's input, classes, heads and overlap test."""

    width: int
    height: int
    channels: int
    labels: Tuple[str, ...]
    heads: Tuple[Decoder, ...]
    letterbox: bool = False
    nms_kind: str = "iou"  # iou, or diou: IoU less (d²/c²) ** nms_beta
    nms_beta: float = 0.6
    outputs: str = "heads"  # or boxes: one N x 6 output of left, top, right, bottom in input pixels, score and class

    @property
    def task(self) -> str:
        return self.heads[0].task

    @property
    def tensors(self) -> List[str]:
        """The names of the raw outputs, head by head."""
        return [name for head in self.heads for name in head.tensors]

    def by_head(self, outputs: Sequence[Array]) -> List[List[Array]]:
        """Group raw outputs, which are in the order of `tensors`, by the head that reads them."""
        rest = iter(outputs)
        return [[next(rest) for _ in head.tensors] for head in self.heads]

    def to_json(self) -> Dict[str, Any]:
        return dict(self._asdict(), labels=list(self.labels), heads=[head.to_json() for head in self.heads])

    @staticmethod
    def from_json(data: Dict[str, Any]) -> "Spec":
        return Spec(**data)._replace(labels=tuple(data["labels"]), heads=tuple(map(read_decoder, data["heads"])))
