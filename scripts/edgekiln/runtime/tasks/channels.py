"""An output of unknown meaning, seen as channels. Each channel has one unit, such as pixels or probability."""

import math
from typing import List, Optional, Sequence, Tuple, cast

import numpy as np

from ..arrays import Array
from .spec import Spec
from .tensors import TensorHead

_LONGEST_VECTOR = 2048  # in a longer one, the values are taken to be of one kind
_QUIET = 0.1  # a channel's variance counts as at least this share of the median channel's


def tensor_heads(spec: Spec) -> Sequence[TensorHead]:
    return cast(Sequence[TensorHead], spec.heads)


def as_map(output: Array, head: TensorHead, spec: Spec) -> Optional[Array]:
    """Return an output as channels x height x width, if two of its axes have the input's proportions."""
    if head.is_unordered:
        return None
    shape = head.shape[1:] if head.shape[:1] == (1,) else head.shape
    first, last = _misfit(shape[-2:], spec), _misfit(shape[-3:-1], spec)
    # A table of rows may be nearly square by chance, so two axes alone must fit closely.
    if min(first, last) > (0.25 if len(shape) > 2 else 0.02):
        return None
    values = output.reshape(shape)
    values = values if first <= last else np.moveaxis(values, -1, 0)
    return values.reshape((-1, *values.shape[-2:]))


def _misfit(sides: Tuple[int, ...], spec: Spec) -> float:
    if len(sides) < 2 or min(sides) < 2:
        return math.inf
    return abs(math.log(sides[0] * spec.width / (sides[1] * spec.height)))


def as_channels(output: Array, head: TensorHead, spec: Spec) -> Array:
    """Return an output as channels x values. Outside a map, the shorter of its two outer axes holds the channels."""
    if head.is_list:
        if head.shape.count(-1) > 1:
            return output.reshape(1, output.size)
        values = np.moveaxis(head.restore(output), head.shape.index(-1), -1).astype(np.float32)
        return values.reshape(int(np.prod(values.shape[:-1])), values.shape[-1])
    if head.ranked:
        return output.reshape(next((size for size in head.shape if size > 1), 1), -1).T
    maps = as_map(output, head, spec)
    values = np.squeeze(output.reshape(head.shape)) if maps is None else maps
    if values.ndim < 2:
        return values.reshape((-1, 1) if values.size <= _LONGEST_VECTOR else (1, -1))
    if maps is None and values.shape[-1] < values.shape[0]:
        values = np.moveaxis(values, -1, 0)
    return values.reshape(len(values), -1)


def find_probabilities(low: Array, high: Array) -> Array:
    """Return a mask of the channels that stay within 0..1. After a ReLU, such a channel is just a quiet one."""
    inside: Array = (low >= 0) & (high <= 1)
    is_rectified = not inside.all() and (low[~inside] == 0).mean() > 0.5
    return np.zeros_like(inside) if is_rectified else inside


def weigh_channels(probabilities: Array, variances: Array) -> List[Array]:
    """Return weights for the channels' squared errors: one set for the probabilities, and one for the others.

    Probabilities share a scale, so a class that never appears counts for little. Any other channel is measured
    against its own variance, so coordinates in pixels cannot drown an angle in radians.
    """
    weights = [probabilities.astype(np.float64)] if probabilities.any() else []
    if not probabilities.all():
        others = variances[~probabilities]
        floor = max(_QUIET * float(np.median(others)), 1e-8 * float(others.max()), 1e-30)
        weights.append(~probabilities / np.maximum(variances, floor))
    return weights
