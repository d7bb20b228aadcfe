"""Costs of anchor heads: which values, which cells and which range matter."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from edgekiln.runtime.arrays import Array, sigmoid
from edgekiln.runtime.tasks.decoders import Decoder
from edgekiln.runtime.tasks.detection.anchor import AnchorHead
from edgekiln.runtime.tasks.spec import Spec
from edgekiln.tasks.detection.costs.head import (
    ANY_CELL,
    ANY_CLASS,
    BOX,
    DISTILLED_BOX,
    DISTILLED_CLASSES,
    LOGIT_LIMIT,
    HeadCosts,
    cell_weights,
    weighted_loss,
)

_EDGE = 0.02  # of a cell: how near its edge a centre is asked to go


@dataclass(frozen=True)
class AnchorCosts(HeadCosts):
    head: AnchorHead
    spec: Spec

    def error_costs(self, outputs: Sequence[Array]) -> list[Array]:
        return [_error_costs(outputs[0], self.head, self.spec)]

    def presence(self, outputs: Sequence[Array]) -> Array:
        fields = outputs[0].reshape(len(self.head.anchors), -1, *outputs[0].shape[1:])
        return _probabilities(fields[:, self.head.box_fields].max(axis=0), self.head)

    def channel_groups(self, name: str, values: Array) -> tuple[Array, Array]:
        """An anchor's box and classes are read only where it sees an object. Objectness matters where it is unsure."""
        count = len(self.head.anchors)
        present = _probabilities(values.reshape(count, -1, values.shape[1])[:, self.head.box_fields], self.head)
        groups = np.arange(count).repeat(len(values) // count)
        groups[self.ranking_channels(name, len(values))] = count
        return groups, cell_weights(np.vstack([present, np.sqrt(present * (1 - present)).mean(axis=0)]))

    def output_limit(self, name: str, peak: float, narrow: bool) -> float:
        """A head's resolution matters more than its logits far from 0."""
        return peak if self.head.kind == "region" else min(peak, LOGIT_LIMIT / 2 if narrow else LOGIT_LIMIT)

    def ranking_channels(self, name: str, channels: int) -> Array:
        """Boxes whose objectness saturates would tie, and suppression could not keep the best of them."""
        mask: Array = np.arange(channels) % (channels // len(self.head.anchors)) == self.head.box_fields
        return mask

    def distillation_loss(
        self, outputs: Sequence[Array], teacher_outputs: Sequence[Array], teacher: Decoder
    ) -> tuple[float, list[Array]]:
        """Logits that are both beyond a head's range count as equal."""
        assert isinstance(teacher, AnchorHead)
        limit = self.output_limit(self.head.output, np.inf, narrow=False)
        wanted, got = (
            _as_head(teacher_outputs[0], teacher, self.head).clip(-limit, limit),
            outputs[0].clip(-limit, limit),
        )
        costs = _error_costs((wanted + got) / 2, self.head, self.spec, DISTILLED_BOX, DISTILLED_CLASSES)
        loss, gradient = weighted_loss(costs, got - wanted)
        return loss, [gradient]


def _error_costs(output: Array, head: AnchorHead, spec: Spec, box: float = BOX, classes: float = 1) -> Array:
    """For each value of a head, what a small squared error in it costs the detections.

    Scores cost their Fisher information. Boxes cost their error relative to the anchor, where there is an object.
    `box` and `classes` say how much each counts beside objectness.
    """
    fields = output.reshape(len(head.anchors), -1, *output.shape[1:])
    probability = _probabilities(fields, head)
    variance = probability * (1 - probability)
    present = probability[:, head.box_fields, None] + ANY_CELL
    costs = classes * present * (variance + ANY_CLASS)
    costs[:, head.box_fields] = variance[:, head.box_fields] + ANY_CELL

    cell = np.array([spec.width / output.shape[2], spec.height / output.shape[1]])
    reach = (head.scale_x_y * cell / np.maximum(head.anchors, 1))[:, :, None, None]
    every = head.box_fields // 4  # a Gaussian head has an uncertainty after each coordinate
    centre, size = slice(0, 2 * every, every), slice(2 * every, 4 * every, every)
    costs[:, centre] = box * present * (2 * reach * variance[:, centre]) ** 2
    costs[:, size] = box * present
    if head.new_coords and not head.logistic:  # the costs above are those of the logits
        costs /= np.maximum(variance, 0.01) ** 2
    result: Array = costs.reshape(output.shape)
    return result


def _as_head(output: Array, old: AnchorHead, new: AnchorHead) -> Array:
    """Return the values that give the same boxes under another head's decoding, as far as they can."""
    if new.logistic and not old.logistic:
        return _logits(output.clip(1e-6, 1 - 1e-6))
    if old.scale_x_y == new.scale_x_y:
        return output
    fields = output.reshape(len(old.anchors), -1, *output.shape[1:]).copy()
    offsets = (sigmoid(fields[:, :2]) - 0.5) * (old.scale_x_y / new.scale_x_y) + 0.5
    fields[:, :2] = _logits(offsets.clip(_EDGE, 1 - _EDGE))
    return fields.reshape(output.shape)


def _logits(probabilities: Array) -> Array:
    result: Array = np.log(probabilities / (1 - probabilities))
    return result


def _probabilities(values: Array, head: AnchorHead) -> Array:
    return values.clip(0, 1) if head.new_coords and not head.logistic else sigmoid(values)
