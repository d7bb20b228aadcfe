"""How far an exported classifier's scores are from the original's, on one picture."""

from collections.abc import Sequence

import numpy as np

from edgekiln.runtime.arrays import Array
from edgekiln.runtime.tasks.classification import class_head
from edgekiln.runtime.tasks.spec import Spec

_FLOOR = 1e-4  # added before the logarithm. Under it, an original's float32 probabilities have few digits
_LEAST_SPREAD = 1.0


def parity_error(
    outputs: Sequence[Array], spec: Spec, expected: Sequence[Array], original: Spec, precision: str
) -> float:
    """Compare the logarithms of the scores, since a sure model's scores are near 0 and 1 even when it is spoiled.

    Return NaN if the outputs are not numbers, or have another size.
    """
    if len(outputs) != 1 or outputs[0].size != expected[0].size or not np.isfinite(outputs[0]).all():
        return float("nan")
    ours, theirs = class_head(spec).scores(outputs[0]), class_head(original).scores(expected[0])
    if theirs.min() >= 0 and theirs.max() <= 1:
        ours, theirs = (np.log(scores.clip(0, None) + _FLOOR) for scores in (ours, theirs))
    if precision == "fp32":
        return float(np.abs(ours - theirs).max() / max(1, np.abs(theirs).max() / 20))
    return float(np.sqrt(np.mean((ours - theirs) ** 2)) / max(theirs.std(), _LEAST_SPREAD))
