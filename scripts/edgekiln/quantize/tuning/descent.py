"""Adam in the principal axes of each tensor's gradients (SOAP: Vyas et al. 2024, arXiv:2409.11321).

A layer's channels and taps are strongly correlated. Along these axes they are not, so far fewer pictures are needed.
"""

import numpy as np

from edgekiln.runtime.arrays import Array

_MOMENTUM, _MEMORY = 0.9, 0.99
_REFRESH = 40  # steps between two searches for the axes
_EARLY_REFRESHES = (3, 9)
_QUIET = 1e-3  # of the mean power: directions with less are not scaled up any further


class Descent:
    """Changes `values` in place. At a rate of 1, a step changes each by about `scale`."""

    def __init__(self, values: Array, scale: float) -> None:
        self._values, self._scale = values, scale
        self._shape = (*values.shape[:2], -1) if values.ndim > 1 else values.shape
        self._mean, self._power = (np.zeros(values.shape, np.float32).reshape(self._shape) for _ in range(2))
        self._spreads = [np.zeros((size, size), np.float32) for size in self._mean.shape]
        self._axes = [np.eye(size, dtype=np.float32) for size in self._mean.shape]
        self._steps = 0

    def step(self, gradient: Array, rate: float) -> None:
        gradient = gradient.reshape(self._shape)
        for axis, spread in enumerate(self._spreads):
            rows = gradient.swapaxes(0, axis).reshape(len(spread), -1)
            spread *= _MEMORY
            spread += rows @ rows.T
        if self._steps in _EARLY_REFRESHES or self._steps % _REFRESH == 0:
            mean = self._turned(self._mean, back=True)
            self._axes = [np.linalg.eigh(spread)[1] for spread in self._spreads]
            self._mean = self._turned(mean)
        self._steps += 1
        gradient = self._turned(gradient)
        self._mean += (1 - _MOMENTUM) * (gradient - self._mean)
        self._power += max(1 - _MEMORY, 2 / (self._steps + 1)) * (gradient * gradient - self._power)
        move = self._mean / np.sqrt(self._power + _QUIET * self._power.mean() + 1e-30)
        self._values -= rate * self._scale * self._turned(move, back=True).reshape(self._values.shape)

    def _turned(self, values: Array, *, back: bool = False) -> Array:
        """Each product takes the first axis and makes it the last, so that all are in order again at the end."""
        shape = values.shape
        for axes in self._axes:
            values = values.reshape(len(axes), -1).T @ (axes.T if back else axes)
        return values.reshape(shape)
