"""Whether tuning has helped, by the boxes that come out and not by the measure that it was steered with."""

from collections.abc import Sequence

import numpy as np

from edgekiln.formats.onnx.quick import float_network
from edgekiln.model.graph import Model
from edgekiln.quantize.workers import in_order
from edgekiln.runtime.arrays import Array
from edgekiln.runtime.decode import SCORE_THRESHOLD, Detection, decode

_FAINTEST, _MOST_BOXES = 0.02, 100

Boxes = Sequence[Sequence[Detection]]  # for each picture


def find_boxes(model: Model, pictures: Sequence[Array], threads: int) -> Boxes:
    network, spec = float_network(model), model.spec

    def find(pixels: Array) -> list[Detection]:
        return decode(network(pixels), spec, (spec.width, spec.height), _FAINTEST, limit=_MOST_BOXES)

    return list(in_order(find, pictures, threads))


def unseen_labels(model: Model, pictures: Sequence[Array], threads: int) -> list[str]:
    """The classes that the model finds in none of the pictures. Nothing would show that it had forgotten them."""
    seen = {
        box.class_id for boxes in find_boxes(model, pictures, threads) for box in boxes if box.score > SCORE_THRESHOLD
    }
    return [label for class_id, label in enumerate(model.spec.labels) if class_id not in seen]


def mismatch(first: Boxes, second: Boxes) -> float:
    """Over the boxes of both, the score times the share that the other's best box of that class fails to overlap."""
    pairs = [*zip(first, second, strict=True), *zip(second, first, strict=True)]
    return sum(box.score * (1 - _best_overlap(box, others)) for boxes, others in pairs for box in boxes)


def _best_overlap(found: Detection, others: Sequence[Detection]) -> float:
    box = np.array(found.box)
    boxes = np.array([other.box for other in others if other.class_id == found.class_id]).reshape(-1, 4)
    sides = np.minimum(box[:2] + box[2:], boxes[:, :2] + boxes[:, 2:]) - np.maximum(box[:2], boxes[:, :2])
    shared = sides.clip(0).prod(axis=1)
    return float((shared / (box[2:].prod() + boxes[:, 2:].prod(axis=1) - shared + 1e-30)).max(initial=0))
