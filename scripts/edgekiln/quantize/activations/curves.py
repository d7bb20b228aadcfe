"""Fits an offset plus terms outer * f(inner * x + shift) to an activation, where each channel's inputs lie."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from edgekiln.model.activations import Activation
from edgekiln.quantize.gradients import slope
from edgekiln.quantize.statistics import OutputSample
from edgekiln.runtime.arrays import Array

_PITCH, _SIDE, _FINENESS = 0.1, 70, 8
_POINTS = np.sinh(_PITCH * np.arange(-_SIDE, _SIDE + 1)) / _FINENESS  # dense near 0, where the curves differ
# A little of each channel is taken to stray three times as far as it was seen to, within these deviations.
_STRAY_SHARE, _STRAY = 0.005, (0.1, 2)
_ITERATIONS = 6
_DAMPING = 1e-4  # for one term. Two can stand in for each other, and need more


class Form(NamedTuple):
    """The outer gain of each term, which is not fitted, and the inner gain and the shift from which its fit starts."""

    outer: tuple[float, ...]
    inner: tuple[float, ...]
    shift: float = 0


class Curve(NamedTuple):
    """The last axis is the channels."""

    inner: Array  # terms x channels
    shift: Array  # the same
    offset: Array
    error: Array  # mean square


def histogram(samples: Iterable[OutputSample]) -> Array:
    """Channels x points: how much of each channel's input lies at each point."""
    parts = list(samples)
    values, weights = np.hstack([part.values for part in parts]), np.concatenate([part.weights for part in parts])
    places = np.rint(np.arcsinh(_FINENESS * values) / _PITCH).clip(-_SIDE, _SIDE).astype(np.intp) + _SIDE
    counts = np.stack([np.bincount(row, weights, len(_POINTS)) for row in places])
    shares = counts / weights.sum()
    deviations = (3 * np.sqrt(shares @ _POINTS**2)).clip(*_STRAY)[:, None]
    strays = np.exp(-((_POINTS / deviations) ** 2) / 2) * np.gradient(_POINTS)
    result: Array = shares + _STRAY_SHARE * strays / strays.sum(axis=1, keepdims=True)
    return result


def fit_curve(old: Activation, new: Activation, shares: Array, form: Form, offset_costs: Array) -> Curve:
    """Fit by Gauss-Newton. A channel's squared offset counts `offset_costs` times as an error."""
    points, terms = _POINTS.astype(np.float32), len(form.outer)
    wanted, outer, start = old(points), np.array(form.outer, np.float32)[:, None], np.array(form.inner, float)
    unknown = np.tile([*start, *[form.shift] * terms, 0], (len(shares), 1))
    held, shares = offset_costs[:, None] * np.eye(2 * terms + 1)[-1], shares.astype(np.float32)

    def misses() -> tuple[Array, Array]:
        values = unknown.astype(np.float32)[:, :, None]
        inside = values[:, :terms] * points + values[:, terms:-1]
        return inside, wanted - (outer * new(inside)).sum(axis=1) - values[:, -1]

    for _ in range(_ITERATIONS):
        inside, missed = misses()
        rise = outer * slope(new, inside)
        jacobian = np.concatenate([rise * points, rise, np.ones_like(rise[:, :1])], axis=1)
        weighted = jacobian * shares[:, None]
        normal = weighted @ jacobian.transpose(0, 2, 1) + (held[:, None] + _DAMPING * terms**4) * np.eye(2 * terms + 1)
        unknown += np.linalg.solve(normal, weighted @ missed[:, :, None] - (held * unknown)[:, :, None])[:, :, 0]
        unknown[:, :terms] = unknown[:, :terms].clip(*np.sort([0.2 * start, 2 * start], axis=0))
    error = (shares * misses()[1] ** 2).sum(axis=1) + offset_costs * unknown[:, -1] ** 2
    return Curve(unknown[:, :terms].T, unknown[:, terms:-1].T, unknown[:, -1], error)


def best_curve(curves: Sequence[Curve]) -> Curve:
    """Return, for each channel, the one of several fits that has the least error."""
    best = np.argmin([curve.error for curve in curves], axis=0)
    return Curve(*(np.choose(best, options) for options in zip(*curves, strict=True)))
