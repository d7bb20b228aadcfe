"""Agreement of tensors: 100, less twice the mean squared error in per cent of the float model's variance.

The variance is that of each value from one picture to the next. So a file that ignores its input scores 0, even if it
gives the average map, and the grid that is part of a decoded coordinate earns nothing. The factor of two makes the
default limit of 80 an SNR of 10 dB, which is about what a detector's default limit allows its scores.
"""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from edgekiln.datasets.dataset import Dataset
from edgekiln.records.verdict import OutputAgreement, TensorAgreement
from edgekiln.runtime.arrays import Array
from edgekiln.runtime.tasks.channels import find_probabilities, tensor_heads, weigh_channels
from edgekiln.runtime.tasks.spec import Spec
from edgekiln.runtime.tasks.tensors import TensorHead
from edgekiln.tasks.bootstrap import CERTAINTY, COLLAPSE, interval, measured, resample_weights, rounded
from edgekiln.tasks.running import has_variety
from edgekiln.tasks.tensors.sketch import PackedOutput, Sketches, unpack_output

Packed = Sequence[Sequence[PackedOutput]]  # by picture and output

_CONSTANT = 1e-10  # a variance under this share of the mean square is float32's own noise
_SEEN = 0.25  # a probability that has never reached this has shown nothing
_LIVELY = 0.5  # the least weighted variance of any other channel that has something to lose


class OutputErrors(NamedTuple):
    """Sums of squares, as pictures x channels."""

    errors: Array
    spreads: Array
    weights: Array  # groups x channels; see `weigh_channels`
    active: Array  # a mask of the channels that have something to lose
    constant: bool
    factor: int  # 1 for categories and masks, in which a cell that differs already counts twice

    def agreement(self, draws: Array) -> Array:
        """Return the worse group's agreement in each sample of the bootstrap."""
        errors, spreads = (self.weights @ each.T @ draws for each in (self.errors, self.spreads))
        result: Array = 100 * (1 - np.minimum(self.factor * errors / np.maximum(spreads, 1e-30), 1)).min(axis=0)
        return result

    def by_picture(self) -> Array:
        """Return each picture's rms error, as a fraction of the spread in the whole set."""
        spreads = np.maximum(self.weights @ self.spreads.mean(axis=0), 1e-30)
        result: Array = np.sqrt((self.errors @ self.weights.T / spreads).max(axis=1))
        return result

    def collapsed(self, draws: Array) -> list[int]:
        lost = self.errors.T @ draws > COLLAPSE * (self.spreads.T @ draws)
        return [int(channel) for channel in np.flatnonzero(self.active & (lost.mean(axis=1) >= CERTAINTY))]


def measure_errors(original: Sketches, other: Sketches, head: TensorHead) -> OutputErrors:
    errors, sizes = ((other.buckets - original.buckets) ** 2).sum(axis=2), (original.buckets**2).sum(axis=2)
    spreads = ((original.buckets - original.buckets.mean(axis=0)) ** 2).sum(axis=2)
    constant = bool((spreads.sum(axis=0) <= _CONSTANT * sizes.sum(axis=0)).all())
    if constant:  # with one picture, or for an output such as a list of anchors, only its size is left to go by
        spreads = sizes
    high = original.high.max(axis=0)
    probabilities = find_probabilities(original.low.min(axis=0), high)
    if not probabilities.all() and high[probabilities].max(initial=0) < _SEEN:
        # Beside other channels, scores that stay near 0 are held only to staying there.
        spreads = spreads + probabilities * _SEEN**2 / max(probabilities.sum(), 1)
    variances = spreads.mean(axis=0)
    weights = np.array(weigh_channels(probabilities, variances))
    active = np.where(probabilities, (high >= _SEEN) & (variances > 1e-4), weights[-1] * variances >= _LIVELY)
    is_mask = np.dtype(head.dtype).kind != "f" and probabilities.all()
    return OutputErrors(errors, spreads, weights, active, constant, 1 if head.is_categorical or is_mask else 2)


def compare(dataset: Dataset, spec: Spec, results: Mapping[str, Packed]) -> TensorAgreement:
    """Compare `shipped`, and `replaced` if activations were replaced, with `float`."""
    draws, rows, constant = resample_weights(len(dataset.samples)), [], has_variety(dataset)
    worst = {name: np.full(draws.shape[1], 100.0) for name in results if name != "float"}
    for index, head in enumerate(tensor_heads(spec)):
        original = unpack_output(results["float"], index)
        errors = {name: measure_errors(original, unpack_output(results[name], index), head) for name in worst}
        agreements = {name: each.agreement(draws) for name, each in errors.items()}
        worst = {name: np.minimum(worst[name], agreements[name]) for name in worst}
        constant &= errors["shipped"].constant
        rows.append(
            OutputAgreement(
                name=head.name,
                agreement=measured(agreements["shipped"]),
                interval=interval(agreements["shipped"]),
                low=float(f"{original.low.min():.4g}"),
                high=float(f"{original.high.max():.4g}"),
                channels=original.low.shape[1],
                collapsed=errors["shipped"].collapsed(draws),
            )
        )
        if "replaced" in agreements:
            rows[-1]["replaced"] = measured(agreements["replaced"])
    agreement = measured(worst["shipped"])
    accuracy = TensorAgreement(
        task="tensors",
        pictures=len(dataset.samples),
        labelled=False,
        altered=dataset.altered,
        agreement=None if constant else agreement,
        loss=rounded(100 - agreement),
        intervals={"agreement": interval(worst["shipped"]), "loss": interval(100 - worst["shipped"])},
        constant=constant,
        outputs=rows,
    )
    if "replaced" in worst:
        replacement, int8 = 100 - worst["replaced"], worst["replaced"] - worst["shipped"]
        accuracy["replacement_loss"], accuracy["int8_loss"] = measured(replacement), measured(int8)
        accuracy["intervals"] |= {"replacement_loss": interval(replacement), "int8_loss": interval(int8)}
    return accuracy
