"""Fits outer * f(inner * x + shift) + offset to an activation, for each channel, where that channel's inputs lie."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from edgekiln.model.activations import Activation
from edgekiln.quantize.gradients import slope
from edgekiln.quantize.statistics import OutputSample
from edgekiln.runtime.arrays import Array

_PITCH, _SIDE = 0.08, 64
_POINTS = np.sinh(_PITCH * np.arange(-_SIDE, _SIDE + 1)) / 2  # dense near 0, where the curves differ
_USUAL = np.exp(-(_POINTS**2) / 8) * np.gradient(_POINTS)
_USUAL_SHARE = 0.005  # keeps the fit sane where the pictures leave a channel constant
_ITERATIONS = 6


class Curve(NamedTuple):
    """One value a channel."""

    inner: Array
    shift: Array
    offset: Array
    error: Array  # mean square


def histogram(samples: Iterable[OutputSample]) -> Array:
    """Channels x points: how much of each channel's input lies at each point."""
    parts = list(samples)
    values, weights = np.hstack([part.values for part in parts]), np.concatenate([part.weights for part in parts])
    places = np.rint(np.arcsinh(2 * values) / _PITCH).clip(-_SIDE, _SIDE).astype(np.intp) + _SIDE
    counts = np.stack([np.bincount(row, weights, len(_POINTS)) for row in places])
    result: Array = counts / weights.sum() + _USUAL_SHARE * _USUAL / _USUAL.sum()
    return result


def fit_curve(old: Activation, new: Activation, shares: Array, outer: float, offset_costs: Array) -> Curve:
    """Gauss-Newton for one outer gain. A channel's squared offset counts `offset_costs` times as an error."""
    wanted, count = old(_POINTS), len(shares)
    unknown = np.tile([1 / outer, 0, 0], (count, 1))
    held = offset_costs[:, None] * [0, 0, 1]

    def misses() -> tuple[Array, Array]:
        inside = unknown[:, :1] * _POINTS + unknown[:, 1:2]
        return inside, wanted - outer * new(inside) - unknown[:, 2:]

    for _ in range(_ITERATIONS):
        inside, missed = misses()
        rise = outer * slope(new, inside)
        jacobian = np.stack([rise * _POINTS, rise, np.ones_like(rise)], axis=1)
        weighted = jacobian * shares[:, None]
        normal = weighted @ jacobian.transpose(0, 2, 1) + (held[:, None] + 1e-4) * np.eye(3)
        unknown += np.linalg.solve(normal, weighted @ missed[:, :, None] - (held * unknown)[:, :, None])[:, :, 0]
        unknown[:, 0] = unknown[:, 0].clip(0.2 / outer, 2 / outer)
    inner, shift, offset = unknown.T
    return Curve(inner, shift, offset, (shares * misses()[1] ** 2).sum(axis=1) + offset_costs * offset**2)
