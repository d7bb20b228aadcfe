"""Raw head outputs to boxes, as Darknet does it."""

from typing import Dict, List, NamedTuple, Optional, Sequence, Tuple

import numpy as np

from .arrays import Array, sigmoid
from .pictures import fitted_size
from .spec import Head, Spec

SCORE_THRESHOLD = 0.25
NMS_THRESHOLD = 0.45


class Detection(NamedTuple):
    class_id: int
    score: float
    box: Tuple[float, float, float, float]  # left, top, width, height, in pixels of the picture, unclipped


class Candidates(NamedTuple):
    """Boxes before suppression. A box appears once for each class that passes the threshold."""

    boxes: Array  # centre x, centre y, width, height, as fractions of the network's input
    scores: Array
    classes: Array


def decode(
    outputs: Sequence[Array],
    spec: Spec,
    size: Tuple[int, int],
    threshold: float = SCORE_THRESHOLD,
    nms_threshold: float = NMS_THRESHOLD,
    limit: Optional[int] = None,
) -> List[Detection]:
    """Decode one channels x height x width output a head, for a picture of that width and height. Best first."""
    if spec.outputs == "boxes":
        found = [_read_boxes(outputs[0], spec, threshold)]
    else:
        found = [_decode_head(output, head, spec, threshold) for output, head in zip(outputs, spec.heads)]
    return _select(Candidates(*(np.concatenate(column) for column in zip(*found))), spec, size, nms_threshold, limit)


def _select(
    candidates: Candidates, spec: Spec, size: Tuple[int, int], nms_threshold: float, limit: Optional[int]
) -> List[Detection]:
    """Map candidates back to the picture, and drop those that a better box of their class overlaps."""
    network = np.array([spec.width, spec.height], np.float64)
    fitted = np.array(fitted_size(spec, size[0], size[1]), np.float64)
    order = np.argsort(-candidates.scores, kind="mergesort")
    boxes, scores, classes = (column[order] for column in candidates)
    centres = (boxes[:, :2] * network - (network - fitted) / 2) / fitted
    sizes = boxes[:, 2:] * network / fitted

    alive = np.ones(len(scores), bool)
    members: Dict[int, Array] = {}
    kept: List[Detection] = []
    while alive.any() and len(kept) != limit:
        best = int(alive.argmax())
        class_id = int(classes[best])
        if class_id not in members:
            members[class_id] = np.flatnonzero(classes == class_id)
        rivals = members[class_id]
        overlap = _overlap(centres[best], sizes[best], centres[rivals], sizes[rivals], spec)
        alive[rivals[overlap > nms_threshold]] = False
        alive[best] = False
        left, top = (centres[best] - sizes[best] / 2) * size
        width, height = sizes[best] * size
        kept.append(Detection(class_id, float(scores[best]), (float(left), float(top), float(width), float(height))))
    return kept


def _decode_head(output: Array, head: Head, spec: Spec, threshold: float) -> Candidates:
    _, rows, columns = output.shape
    fields = (sigmoid(output) if head.logistic else output).reshape(len(head.anchors), -1, rows, columns)
    squash = (lambda values: values) if head.new_coords else sigmoid
    objectness = squash(fields[:, head.box_fields])
    # Raw region scores can exceed 1, so a low objectness does not rule a cell out there.
    floor = -1.0 if head.kind == "region" and not head.softmax else threshold
    anchor, row, column = np.nonzero(objectness > floor)
    cells = fields[anchor, :, row, column].astype(np.float64)
    confidence = objectness[anchor, row, column]

    box, classes = cells[:, : head.box_fields], cells[:, head.box_fields + 1 :]
    if head.kind == "gaussian":
        confidence = confidence * (1 - sigmoid(box[:, 1::2]).mean(axis=1))
        box = box[:, 0::2]
    if head.softmax:
        classes = np.exp(classes - classes.max(axis=1, keepdims=True))
        classes /= classes.sum(axis=1, keepdims=True)
    elif head.kind != "region":
        classes = squash(classes)

    offsets = squash(box[:, :2]) * head.scale_x_y - (head.scale_x_y - 1) / 2
    centres = (np.stack([column, row], axis=1) + offsets) / [columns, rows]
    growth = 4 * box[:, 2:] ** 2 if head.new_coords else np.exp(np.minimum(box[:, 2:], 30))
    sizes = growth * np.array(head.anchors)[anchor] / [spec.width, spec.height]
    scores = classes * confidence[:, None]
    cell, class_ids = np.nonzero(scores > threshold)
    return Candidates(np.hstack([centres, sizes])[cell], scores[cell, class_ids], class_ids)


def _read_boxes(output: Array, spec: Spec, threshold: float) -> Candidates:
    rows = output[output[:, 4] > threshold].astype(np.float64)
    boxes = np.hstack([(rows[:, :2] + rows[:, 2:4]) / 2, rows[:, 2:4] - rows[:, :2]]) / ([spec.width, spec.height] * 2)
    return Candidates(boxes, rows[:, 4], rows[:, 5].astype(int))


def _overlap(centre: Array, size: Array, centres: Array, sizes: Array, spec: Spec) -> Array:
    low, high, lows, highs = centre - size / 2, centre + size / 2, centres - sizes / 2, centres + sizes / 2
    shared = np.maximum(np.minimum(high, highs) - np.maximum(low, lows), 0).prod(axis=1)
    overlap: Array = shared / np.maximum(size.prod() + sizes.prod(axis=1) - shared, 1e-30)
    if spec.nms_kind == "diou":
        diagonal = ((np.maximum(high, highs) - np.minimum(low, lows)) ** 2).sum(axis=1)
        overlap -= (((centres - centre) ** 2).sum(axis=1) / np.maximum(diagonal, 1e-30)) ** spec.nms_beta
    return overlap
