"""What a program must know to feed a model and read its outputs. The manifest holds it as `detector`."""

from typing import Any, Dict, List, NamedTuple, Optional, Sequence, Tuple

from ..arrays import Array
from .decoders import Decoder, read_decoder

_FORMAT_1_HEADS = ("yolo", "gaussian", "region")
_FORMAT_2_FIELDS = frozenset(("resize", "pad", "nms_threshold", "min_score", "max_boxes", "best_class", "clip", "bgr"))


class Spec(NamedTuple):
    """A model's input, classes, heads and overlap test."""

    width: int
    height: int
    channels: int
    labels: Tuple[str, ...]
    heads: Tuple[Decoder, ...]
    letterbox: bool = False
    nms_kind: str = "iou"  # iou, none, or diou: IoU less (d²/c²) ** nms_beta
    nms_beta: float = 0.6
    outputs: str = "heads"  # or boxes: one N x 6 output of left, top, right, bottom in input pixels, score and class
    # Format 2 added the rest. Each is written only where it differs from its default, which is Darknet's way.
    resize: Optional[str] = None  # letterbox, letterbox-top-left or center-crop; see `pictures.fitted_size`
    pad: int = 128  # the grey around a letterbox
    nms_threshold: float = 0.45
    min_score: float = 0.0  # the model's own file drops every box that scores less
    max_boxes: Optional[int] = None  # in one picture
    best_class: bool = False  # a box counts only for the class that it scores best in
    clip: bool = False  # boxes are clipped to the picture
    bgr: bool = False  # the network takes blue first, as one for smartcam does

    @property
    def fit(self) -> str:
        """How a picture is fitted to the input, in the config's words."""
        return self.resize or ("letterbox" if self.letterbox else "stretch")

    @property
    def format(self) -> int:
        """The oldest format of manifest that can hold this spec."""
        is_darknet = all(head.kind in _FORMAT_1_HEADS for head in self.heads) and self.nms_kind != "none"
        return 1 if is_darknet and not self.to_json().keys() & _FORMAT_2_FIELDS else 2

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
        defaults = Spec(0, 0, 0, (), ())
        fields = {
            key: value
            for key, value in self._asdict().items()
            if key not in _FORMAT_2_FIELDS or value != getattr(defaults, key)
        }
        return dict(fields, labels=list(self.labels), heads=[head.to_json() for head in self.heads])

    @staticmethod
    def from_json(data: Dict[str, Any]) -> "Spec":
        return Spec(**data)._replace(labels=tuple(data["labels"]), heads=tuple(map(read_decoder, data["heads"])))
