"""Raw outputs to detections: each head's candidates, and then non-maximum suppression, class by class."""

from typing import Dict, List, Optional, Sequence, Tuple, cast

import numpy as np

from ...arrays import Array
from ..decoders import Decoder
from ..pictures import placement
from ..spec import Spec
from .boxes import Candidates, Detection, iou

SCORE_THRESHOLD = 0.25
_ENOUGH = 20  # candidates for each box that is wanted


class BoxDecoder(Decoder):
    """A decoder of the detection task."""

    def candidates(self, outputs: Sequence[Array], spec: Spec, threshold: float) -> Candidates:
        """Return the boxes that score over the threshold, from the outputs that `tensors` names."""
        raise NotImplementedError


def decode(
    outputs: Sequence[Array],
    spec: Spec,
    size: Tuple[int, int],
    threshold: float = SCORE_THRESHOLD,
    nms_threshold: Optional[float] = None,
    limit: Optional[int] = None,
) -> List[Detection]:
    """Decode outputs of channels x height x width, for a picture of that width and height. Best first.

    The overlap for suppression and the limit on the boxes are the model's own, unless they are given.
    """
    found = all_candidates(outputs, spec, max(threshold, spec.min_score))
    overlap = spec.nms_threshold if nms_threshold is None else nms_threshold
    limit = spec.max_boxes if limit is None else limit
    if limit and len(found.scores) > _ENOUGH * limit:
        # A worse box never changes what becomes of a better one, so the best few usually give the whole answer.
        is_best = found.scores >= np.partition(found.scores, -_ENOUGH * limit)[-_ENOUGH * limit]
        kept = _select(Candidates(*(column[is_best] for column in found)), spec, size, overlap, limit)
        if len(kept) == limit:
            return kept
    return _select(found, spec, size, overlap, limit)


def all_candidates(outputs: Sequence[Array], spec: Spec, threshold: float) -> Candidates:
    """Return the boxes of all heads that score over the threshold."""
    if spec.outputs == "boxes":
        found = [_read_boxes(outputs[0], spec, threshold)]
    else:
        found = [
            cast(BoxDecoder, head).candidates(own, spec, threshold)
            for head, own in zip(spec.heads, spec.by_head(outputs))
        ]
    return Candidates(*(np.concatenate(column) for column in zip(*found)))


def _select(
    candidates: Candidates, spec: Spec, size: Tuple[int, int], nms_threshold: float, limit: Optional[int]
) -> List[Detection]:
    """Map candidates back to the picture, and drop those that a better box of their class overlaps."""
    network = np.array([spec.width, spec.height], np.float64)
    corner, fitted = placement(spec, size[0], size[1])
    order = np.argsort(-candidates.scores, kind="mergesort")
    boxes, scores, classes = (column[order] for column in candidates)
    centres = (boxes[:, :2] * network - corner) / fitted
    sizes = boxes[:, 2:] * network / fitted
    boxes = np.hstack([centres - sizes / 2, sizes])

    alive = np.ones(len(scores), bool)
    members: Dict[int, Array] = {}
    kept: List[Detection] = []
    while alive.any() and len(kept) != limit:
        best = int(alive.argmax())
        class_id = int(classes[best])
        if spec.nms_kind != "none":
            if class_id not in members:
                members[class_id] = np.flatnonzero(classes == class_id)
            rivals = members[class_id]
            overlap = _overlap(boxes[best], boxes[rivals], spec)
            alive[rivals[overlap > nms_threshold]] = False
        alive[best] = False
        left, top, width, height = (_clipped(boxes[best]) if spec.clip else boxes[best]) * (*size, *size)
        kept.append(Detection(class_id, float(scores[best]), (float(left), float(top), float(width), float(height))))
    return kept


def _clipped(box: Array) -> Array:
    low, high = box[:2].clip(0, 1), (box[:2] + box[2:]).clip(0, 1)
    return np.concatenate([low, high - low])


def _read_boxes(output: Array, spec: Spec, threshold: float) -> Candidates:
    rows = output[output[:, 4] > threshold].astype(np.float64)
    boxes = np.hstack([(rows[:, :2] + rows[:, 2:4]) / 2, rows[:, 2:4] - rows[:, :2]]) / ([spec.width, spec.height] * 2)
    return Candidates(boxes, rows[:, 4], rows[:, 5].astype(int))


def _overlap(box: Array, others: Array, spec: Spec) -> Array:
    overlap = iou(box, others)
    if spec.nms_kind == "diou":
        hull = np.maximum(box[:2] + box[2:], others[:, :2] + others[:, 2:]) - np.minimum(box[:2], others[:, :2])
        apart = others[:, :2] - box[:2] + (others[:, 2:] - box[2:]) / 2
        overlap -= ((apart**2).sum(axis=1) / np.maximum((hull**2).sum(axis=1), 1e-30)) ** spec.nms_beta
    return overlap
