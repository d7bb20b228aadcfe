"""Rounds a fitted convolution's weights so that their errors cancel in its output."""

from dataclasses import dataclass, replace

import numpy as np

from edgekiln.model.nodes import Conv
from edgekiln.runtime.arrays import Array

_BLOCK = 64  # weights rounded between two matrix products


@dataclass(frozen=True)
class LayerFit:
    """The best unrounded weights, and what it costs to move away from them.

    It holds one or more least-squares problems: one for each group, or for each part of a head. Their inputs are in
    the order in which they are rounded, last to first. The last is the constant that the bias multiplies.
    """

    conv: Conv
    solution: Array  # problems x inputs x outputs
    factor: Array  # problems x inputs x inputs, lower: a change d adds |factor.T @ d|² to the squared error
    order: Array  # problems x inputs: the place of each input in the kernel
    picks: Array  # for each of the convolution's outputs, its place among the outputs of all problems

    @property
    def peaks(self) -> Array:
        """The largest weight of each output."""
        return self._picked(np.abs(self.solution[:, :-1]).max(axis=1))

    @property
    def biases(self) -> Array:
        return self._picked(self.solution[:, -1])

    def changed(self, gains: Array, shifts: Array) -> "LayerFit":
        """The fit of gain * output + shift, with one of each for every output."""
        both = np.zeros((2, *self.solution[:, 0].shape), self.solution.dtype)
        both.reshape(2, -1)[:, self.picks] = gains, shifts
        solution = self.solution * both[0, :, None]
        solution[:, -1] += both[1]
        return replace(self, solution=solution)

    def estimated_errors(self, step: float) -> Array:
        """For each output, roughly what rounding and clipping to this step will add to its squared error."""
        lost = np.maximum(np.abs(self.solution[:, :-1]) - 127.5 * step, 0) ** 2
        left = np.einsum("gii->gi", self.factor)[:, None, :-1] ** 2
        return self._picked((left.sum(axis=2, keepdims=True) * step**2 / 12 + left @ lost)[:, 0])

    def errors(self, rounded: Array) -> Array:
        """For each output, what the result of `round` adds to its squared error."""
        return self._picked(np.square(self.factor.transpose(0, 2, 1) @ (rounded - self.solution)).sum(axis=1))

    def round(self, steps: Array | float, bias_step: float | None) -> Array:
        """Round one input's weights at a time, and let those still free make up for it (Babai's nearest plane).

        `steps` is one number, or one an output. A bias with a step goes first, as its grid is coarse.
        """
        count = self.solution.shape[1]
        feedback = self.factor / np.einsum("gii->gi", self.factor)[:, None]
        result, errors = self.solution.copy(), np.zeros_like(self.solution)
        step = np.ones(result[:, 0].shape, result.dtype)
        step.flat[self.picks] = steps
        for stop in range(count, 0, -_BLOCK):
            start = max(stop - _BLOCK, 0)
            result[:, start:stop] += feedback[:, stop:, start:stop].transpose(0, 2, 1) @ errors[:, stop:]
            for at in reversed(range(start, stop)):
                wanted = result[:, at] + (feedback[:, None, at:stop, at] @ errors[:, at:stop])[:, 0]
                result[:, at] = snap(wanted, bias_step if at == count - 1 else step)
                errors[:, at] = self.solution[:, at] - result[:, at]
        means = self.factor[:, -1:] @ self.factor.transpose(0, 2, 1)
        result[:, -1] = snap(result[:, -1] + (means @ errors)[:, 0] / means[:, :, -1], bias_step)
        return result

    def as_conv(self, solution: Array) -> Conv:
        """The convolution with the weights of `solution`, or of a rounded one."""
        restored = np.empty(solution.shape, np.float32)
        restored[np.arange(len(solution))[:, None], self.order] = solution
        rows = restored.transpose(0, 2, 1).reshape(-1, solution.shape[1])[self.picks]
        weight = np.ascontiguousarray(rows[:, :-1]).reshape(self.conv.weight.shape)
        return replace(self.conv, weight=weight, bias=rows[:, -1].copy())

    def _picked(self, values: Array) -> Array:
        result: Array = values.ravel()[self.picks]
        return result


def snap(values: Array, step: Array | float | None) -> Array:
    if step is None:
        return values
    result: Array = np.minimum(np.maximum(np.rint(values / step), -128), 127) * step
    return result
