"""The Decoder interface, and the table of its members.

A decoder says how to read one head, which may be several tensors. It is a named tuple, and the manifest holds its
fields. A task adds what its own results need: a detection decoder also has `candidates`.
"""

from typing import TYPE_CHECKING, Any, Callable, Dict, Mapping, Tuple

from ..errors import KilnError
from .classification import ClassHead
from .detection.anchor import AnchorHead
from .detection.anchor_free import DistanceHead, YoloxHead
from .tensors import TensorHead

if TYPE_CHECKING:
    from typing import Protocol
else:
    Protocol = object  # Python 3.6 has none


class Decoder(Protocol):
    @property
    def kind(self) -> str:
        """Its key in DECODERS."""

    @property
    def task(self) -> str:
        """The name of the task whose results it gives."""

    @property
    def tensors(self) -> Tuple[str, ...]:
        """The names of the outputs that it reads."""

    def to_json(self) -> Dict[str, Any]:
        """Return its fields, with `kind` among them."""


DECODERS: Dict[str, Callable[[Mapping[str, Any]], Decoder]] = {
    "yolo": AnchorHead.from_json,
    "gaussian": AnchorHead.from_json,
    "region": AnchorHead.from_json,
    "dfl": DistanceHead.from_json,
    "yolox": YoloxHead.from_json,
    "classes": ClassHead.from_json,
    "tensor": TensorHead.from_json,
}


def read_decoder(data: Mapping[str, Any]) -> Decoder:
    kind = data.get("kind", "yolo")
    if kind not in DECODERS:
        raise KilnError(
            f"The model has a head of the kind {kind!r}, and this edgekiln decodes {', '.join(DECODERS)}. "
            "Use the programs in the bundle, or upgrade edgekiln."
        )
    return DECODERS[kind](data)
