"""How far an exported file's outputs are from the model's, on one picture."""

from collections.abc import Sequence

import numpy as np

from edgekiln.runtime.arrays import Array, sigmoid
from edgekiln.runtime.tasks.detection.anchor import AnchorHead, anchor_heads
from edgekiln.runtime.tasks.detection.decode import decode
from edgekiln.runtime.tasks.spec import Spec

_BEST_BOXES = 20


def parity_error(
    outputs: Sequence[Array], spec: Spec, expected: Sequence[Array], original: Spec, precision: str
) -> float:
    """Return the error to hold against the tolerance, or NaN if the outputs are not numbers, or have other shapes."""
    if spec.outputs == "boxes":
        return _box_error(outputs[0], expected, original)
    if [each.shape for each in outputs] != [each.shape for each in expected]:
        return float("nan")
    ours = [sigmoid(each) if head.logistic else each for each, head in zip(outputs, anchor_heads(spec), strict=True)]
    if precision == "fp32":
        # Absolute, up to the logits of a trained model. Larger values have larger rounding errors.
        return float(
            np.max([np.abs(a - b).max() / max(1, np.abs(b).max() / 20) for a, b in zip(ours, expected, strict=True)])
        )
    # A quantizer is free to clip logits whose probability is nearly 0, so compare probabilities.
    first, second = (_probabilities(values, anchor_heads(original)) for values in (ours, expected))
    return float(np.sqrt(np.mean((first - second) ** 2)) / max(second.std(), 0.1))


def _probabilities(outputs: Sequence[Array], heads: Sequence[AnchorHead]) -> Array:
    pairs = zip(outputs, heads, strict=True)
    return np.concatenate(
        [(each if head.new_coords else sigmoid(each)).ravel() for each, head in pairs], dtype=np.float64
    )


def _box_error(rows: Array, expected: Sequence[Array], original: Spec) -> float:
    """Each of the model's best boxes must be among the rows, with at least its score: a row has its best class."""
    best = decode(
        expected, original, (original.width, original.height), threshold=0, nms_threshold=1, limit=_BEST_BOXES
    )
    errors = [abs(rows[:, 4].max() - max((each.score for each in best), default=0))]
    for each in best:
        left, top, width, height = each.box
        moved = np.abs(rows[:, :4] - [left, top, left + width, top + height]).max(axis=1) / max(width, height, 32)
        errors.append(np.maximum(moved, each.score - rows[:, 4]).min())
    return float(np.max(errors))
