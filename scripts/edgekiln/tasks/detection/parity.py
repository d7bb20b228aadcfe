"""How far an exported file's outputs are from the model's, on one picture."""

from collections.abc import Sequence

import numpy as np

from edgekiln.runtime.arrays import Array, sigmoid, softmax
from edgekiln.runtime.tasks.decoders import DECODERS, Decoder
from edgekiln.runtime.tasks.detection.anchor import AnchorHead
from edgekiln.runtime.tasks.detection.anchor_free import DistanceHead
from edgekiln.runtime.tasks.detection.boxes import Candidates
from edgekiln.runtime.tasks.detection.decode import all_candidates
from edgekiln.runtime.tasks.spec import Spec

_BEST_BOXES, _SPREAD_BOXES = 20, 200
_SURE = 0.6
_UNSURE_WEIGHTS = {"fp16": 0.25, "int8": 0.1}
_LEAST_SIDE = 32  # pixels: a smaller box's error is measured against this


def parity_error(
    outputs: Sequence[Array], spec: Spec, expected: Sequence[Array], original: Spec, precision: str
) -> float:
    """Return the error to hold against the tolerance, or NaN if the outputs are not numbers, or have other shapes."""
    if not all(np.isfinite(output).all() for output in outputs):
        return float("nan")
    if spec.outputs == "boxes" or any(head.kind not in DECODERS for head in original.heads):
        return _box_error(outputs, spec, expected, original, precision)
    if [each.shape for each in outputs] != [each.shape for each in expected]:
        return float("nan")
    pairs = zip(spec.by_head(outputs), spec.heads, original.heads, strict=True)
    ours = [
        sigmoid(each) if _is_logistic(head) > _is_logistic(old) else each for own, head, old in pairs for each in own
    ]
    if precision == "fp32":
        # Absolute, up to the logits of a trained model. Larger values have larger rounding errors.
        return float(
            np.max([np.abs(a - b).max() / max(1, np.abs(b).max() / 20) for a, b in zip(ours, expected, strict=True)])
        )
    # A quantizer is free to clip logits whose probability is nearly 0, so compare probabilities.
    first, second = (_probabilities(values, original) for values in (ours, expected))
    return float(np.sqrt(np.mean((first - second) ** 2)) / max(second.std(), 0.1))


def _is_logistic(head: Decoder) -> bool:
    return isinstance(head, AnchorHead) and head.logistic


def _probabilities(outputs: Sequence[Array], spec: Spec) -> Array:
    parts = []
    for head, own in zip(spec.heads, spec.by_head(outputs), strict=True):
        if isinstance(head, DistanceHead) and head.bins > 1:
            parts += [softmax(own[0].reshape(4, head.bins, -1), axis=1), sigmoid(own[1])]
        else:
            is_squashed = isinstance(head, AnchorHead) and head.new_coords and not head.logistic
            parts += own if is_squashed else map(sigmoid, own)
    return np.concatenate([part.ravel() for part in parts], dtype=np.float64)


def _box_error(
    outputs: Sequence[Array], spec: Spec, expected: Sequence[Array], original: Spec, precision: str
) -> float:
    """Compare decoded boxes, each with its best class, before suppression.

    Each of the model's boxes must be among the file's. The model may give only its best boxes, so the reverse is asked
    of the top score alone.
    """
    ours, theirs = (
        all_candidates(values, each._replace(best_class=True), -1)
        for values, each in ((outputs, spec), (expected, original))
    )
    real = np.flatnonzero(theirs.boxes.any(axis=1))  # a file with its own suppression pads its rows with zeros
    order = real[np.argsort(-theirs.scores[real], kind="stable")]
    spread = order[:: max(1, len(order) // _SPREAD_BOXES)]  # boxes of all scores check every head and anchor
    corners, wanted = _corners(ours, spec), _corners(theirs, original)
    errors = [ours.scores.max() - max(theirs.scores.max(initial=0), original.min_score)]
    for index in dict.fromkeys([*order[:_BEST_BOXES], *spread]):
        side = max(*(wanted[index, 2:] - wanted[index, :2]), _LEAST_SIDE)
        moved = np.abs(corners - wanted[index]).max(axis=1) / side
        if precision != "fp32":  # rounding can move a box far where the model sees nothing
            moved *= max(min(theirs.scores[index] / _SURE, 1), _UNSURE_WEIGHTS[precision])
        # A file that ranks all classes may give a box again with a lesser one, so only a lower score is an error.
        errors.append(np.maximum(moved, theirs.scores[index] - ours.scores).min())
    # Two classes may tie in one box, but not in every confident one.
    if (sure := theirs.classes[theirs.scores > _SURE]).size and not np.isin(
        sure, ours.classes[ours.scores > _SURE / 2]
    ).any():
        errors.append(1)
    return float(np.max(errors))


def _corners(candidates: Candidates, spec: Spec) -> Array:
    """Return left, top, right and bottom in pixels, within a wide margin that no exporter's overflow guard reaches."""
    centres, reach = candidates.boxes[:, :2], candidates.boxes[:, 2:] / 2
    result: Array = np.hstack([centres - reach, centres + reach]).clip(-2, 3) * ([spec.width, spec.height] * 2)
    return result
