"""The part of the detection objective that depends on the kind of head, and the weights that all kinds share."""

from collections.abc import Sequence
from typing import Protocol

import numpy as np

from edgekiln.runtime.arrays import Array
from edgekiln.runtime.tasks.decoders import Decoder

BOX = 4.0  # a box that is 10% too wide counts like a score that goes from 0.5 to 0.6
# Loss weights in distillation. Box error dominates, because class scores converge unaided.
DISTILLED_BOX, DISTILLED_CLASSES = 200.0, 0.1
ANY_CLASS = 0.01  # a floor on the cost of a class that the pictures lack
ANY_CELL = 1e-4  # the same for pictures without objects
LOGIT_LIMIT = 7.9  # beyond it a logistic is within 0.0004 of 0 or 1
_UNREAD = 0.1  # a floor on the weight of a cell in which a group of channels is not read


class HeadCosts(Protocol):
    """The methods are those of `Objective`, for one head. `outputs` are that head's own tensors."""

    def error_costs(self, outputs: Sequence[Array]) -> list[Array]: ...

    def presence(self, outputs: Sequence[Array]) -> Array:
        """Return, for each cell, the probability that it reports an object."""

    def channel_groups(self, name: str, values: Array) -> tuple[Array, Array]: ...

    def output_limit(self, name: str, peak: float, narrow: bool) -> float: ...

    def ranking_channels(self, name: str, channels: int) -> Array: ...

    def distillation_loss(
        self, outputs: Sequence[Array], teacher_outputs: Sequence[Array], teacher: Decoder
    ) -> tuple[float, list[Array]]: ...


def cell_weights(emphasis: Array) -> Array:
    """Turn the emphasis of groups x cells into weights that neglect no cell."""
    weights = emphasis + ANY_CELL
    result: Array = weights / weights.mean(axis=1, keepdims=True) + _UNREAD
    return result


def weighted_loss(costs: Array, errors: Array) -> tuple[float, Array]:
    """Return the sum of the weighted squared errors, and half its gradient."""
    gradient = costs * errors
    return float(np.vdot(gradient, errors)), gradient
