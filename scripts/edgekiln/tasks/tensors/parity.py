"""How far an exported file's tensors are from the original's, on one picture."""

from collections.abc import Sequence

import numpy as np

from edgekiln.runtime.arrays import Array
from edgekiln.runtime.tasks.channels import as_channels, tensor_heads
from edgekiln.runtime.tasks.distance import distance
from edgekiln.runtime.tasks.spec import Spec
from edgekiln.runtime.tasks.tensors import TensorHead

_LEAST_SPREAD = 0.1  # of probabilities, as for a detector: the picture may show nothing


def parity_error(
    outputs: Sequence[Array], spec: Spec, expected: Sequence[Array], original: Spec, precision: str
) -> float:
    """Return the worst output's error, or NaN if the outputs are not numbers, or have other shapes."""
    errors, heads = [], tensor_heads(spec)
    if not len(outputs) == len(expected) == len(heads):
        return float("nan")
    for found, wanted, head in zip(outputs, expected, heads, strict=True):
        if not (head.fits(found) and head.fits(wanted) and np.isfinite(found).all()):
            return float("nan")
        ours, theirs = (as_channels(np.asarray(each, np.float64), head, spec) for each in (found, wanted))
        is_exact = precision == "fp32" and not head.is_unordered
        errors.append(_largest_error(ours, theirs, head) if is_exact else distance(ours, theirs, head, _LEAST_SPREAD))
    return float(np.max(errors))


def _largest_error(found: Array, expected: Array, head: TensorHead) -> float:
    """Absolute for values from 0.1 to 20. Beyond 20 it is relative in each channel, and under 0.1 in the output."""
    if not found.size:
        return 0.0
    if np.dtype(head.dtype).kind != "f":  # a tie, or a value on a threshold, may fall either way
        return float((found != expected).mean())
    peaks = np.abs(expected).max(axis=1)
    scales = np.maximum(peaks / 20, np.clip(10 * peaks.max(), 0.01, 1))
    return float((np.abs(found - expected).max(axis=1) / scales).max())
