"""What a quantizer must preserve in maps of unknown meaning: each of them, against its own variance.

A map that is far below 0 nearly everywhere is taken for logits, as of a heatmap or a detector's classes. Its rare peaks
are what a user reads, and they add too little to the variance to be kept for that alone.
"""

from collections.abc import Sequence

import cv2
import numpy as np

from edgekiln.runtime.arrays import Array, sigmoid
from edgekiln.runtime.tasks.spec import Spec
from edgekiln.tasks.objective import Objective
from edgekiln.tasks.plain_objective import PlainObjective

_KEPT_VALUES = 20_000  # of each output, in a prediction
_ABSENT = -4.0  # a map of logits has a median under this
_PEAKS = 2.0  # the weight of its peaks, beside that of the whole map
_BACKGROUND = 0.1  # a floor on the weight of a cell that has no peak

Predictions = Sequence[Sequence[Array]]


def make_objective(spec: Spec) -> Objective:
    return _TensorObjective(spec)


class _TensorObjective(PlainObjective):
    def error_costs(self, outputs: Sequence[Array]) -> list[Array]:
        return [_costs(output) for output in outputs]

    def saliency(self, outputs: Sequence[Array]) -> Array:
        maps = [np.sqrt(sigmoid(output.max(axis=0))) for output in outputs if _is_sparse(output)]
        if not maps:
            return super().saliency(outputs)
        size = max(each.shape[::-1] for each in maps)
        result: Array = np.sum([cv2.resize(cv2.GaussianBlur(each, (3, 3), 0.6), size) for each in maps], axis=0)
        return result

    def channel_groups(self, name: str, values: Array) -> tuple[Array, Array]:
        groups, weights = super().channel_groups(name, values)
        if _is_sparse(values[:, None]):
            peaks = np.sqrt(sigmoid(values.max(axis=0))) + 1e-9
            weights = _BACKGROUND + weights * peaks / peaks.mean()
        return groups, weights

    def distillation_loss(
        self, outputs: Sequence[Array], teacher_outputs: Sequence[Array], teacher: Spec
    ) -> tuple[float, list[Array]]:
        distance, gradients = 0.0, []
        for output, taught in zip(outputs, teacher_outputs, strict=True):
            wanted = taught.reshape(output.shape)
            gradients.append(_costs(wanted) * (output - wanted))
            distance += float(np.vdot(gradients[-1], output - wanted))
        return distance, gradients

    def predict(self, outputs: Sequence[Array]) -> list[Array]:
        """An odd step takes other cells from each row of a map."""
        return [np.ravel(output)[:: np.size(output) // _KEPT_VALUES | 1].astype(np.float32) for output in outputs]

    def mismatch(self, first: Predictions, second: Predictions) -> float:
        """The sum, over the outputs, of the squared error over the first model's variance."""
        total = 0.0
        for ours, theirs in zip(zip(*first, strict=True), zip(*second, strict=True), strict=True):
            lengths = [max(len(one), len(other)) for one, other in zip(ours, theirs, strict=True)]
            wanted, got = (
                np.concatenate(
                    [np.pad(each, (0, length - len(each))) for each, length in zip(side, lengths, strict=True)]
                )
                for side in (ours, theirs)
            )
            total += _cost(wanted) * float(((got - wanted) ** 2).sum()) if wanted.size else 0
        return total

    def estimated_loss(self, original: Predictions, other: Predictions) -> float:
        """Points of agreement, as a mean over the outputs."""
        return 200 * self.mismatch(original, other) / len(original[0])

    def unseen_labels(self, predictions: Predictions) -> list[str]:
        return []


def _is_sparse(output: Array) -> bool:
    return output.ndim == 3 and output[0].size > 1 and bool((output < _ABSENT).mean() > 0.5)


def _costs(output: Array) -> Array:
    costs = np.full(output.shape, _cost(output), np.float32)
    if _is_sparse(output):
        scores = sigmoid(output)
        costs += _PEAKS * scores * (1 - scores) / (scores.sum() + 1)
    return costs


def _cost(values: Array) -> float:
    """An error as large as the output's own variation costs 1 in all, whatever its size and unit."""
    channels = values.reshape(len(values), -1) if values.ndim == 3 and values[0].size > 1 else values.reshape(1, -1)
    variance = channels.var(axis=1, dtype=np.float64).mean() + 0.01 * np.square(channels, dtype=np.float64).mean()
    return float(1 / (values.size * max(variance, 1e-6)))
