"""Adam in the principal axes of each tensor's gradients (SOAP: Vyas et al. 2024, arXiv:2409.11321).

A layer's channels and taps are strongly correlated. Along these axes they are not, so far fewer pictures are needed.
"""

import numpy as np

from edgekiln.runtime.arrays import Array

_BETA1, _BETA2 = 0.9, 0.99
_REFRESH = 40  # steps between two searches for the axes
_EARLY_REFRESHES = (3, 9)
_DAMPING = 1e-3  # of the mean power: directions with less are not scaled up any further


class Soap:
    """Changes `values` in place. At a rate of 1, a step changes each by about `scale`."""

    def __init__(self, values: Array, scale: float) -> None:
        self._values, self._scale = values, scale
        self._shape = (*values.shape[:2], -1) if values.ndim > 1 else values.shape
        self._mean, self._variance = (np.zeros(values.shape, np.float32).reshape(self._shape) for _ in range(2))
        self._covariances = [np.zeros((size, size), np.float32) for size in self._mean.shape]
        self._axes = [np.eye(size, dtype=np.float32) for size in self._mean.shape]
        self._steps = 0

    def step(self, gradient: Array, rate: float) -> None:
        gradient = gradient.reshape(self._shape)
        for axis, covariance in enumerate(self._covariances):
            rows = gradient.swapaxes(0, axis).reshape(len(covariance), -1)
            covariance *= _BETA2
            covariance += rows @ rows.T
        if self._steps in _EARLY_REFRESHES or self._steps % _REFRESH == 0:
            mean = self._rotate(self._mean, back=True)
            self._axes = [np.linalg.eigh(covariance)[1] for covariance in self._covariances]
            self._mean = self._rotate(mean)
        self._steps += 1
        gradient = self._rotate(gradient)
        self._mean += (1 - _BETA1) * (gradient - self._mean)
        self._variance += max(1 - _BETA2, 2 / (self._steps + 1)) * (gradient * gradient - self._variance)
        move = self._mean / np.sqrt(self._variance + _DAMPING * self._variance.mean() + 1e-30)
        self._values -= rate * self._scale * self._rotate(move, back=True).reshape(self._values.shape)

    def _rotate(self, values: Array, *, back: bool = False) -> Array:
        """Each product takes the first axis and makes it the last, so that all are in order again at the end."""
        shape = values.shape
        for axes in self._axes:
            values = values.reshape(len(axes), -1).T @ (axes.T if back else axes)
        return values.reshape(shape)
