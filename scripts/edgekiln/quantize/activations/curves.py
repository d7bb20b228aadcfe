"""Fits an offset plus terms outer * f(inner * x + shift) to an activation, where each channel's inputs lie."""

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
_DAMPING = 1e-4  # for one term. Two can stand in for each other, and need more


class Form(NamedTuple):
    """The outer gain of each term, which is not fitted, and the inner gain from which its fit starts."""

    outer: tuple[float, ...]
    inner: tuple[float, ...]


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
    places = np.rint(np.arcsinh(2 * values) / _PITCH).clip(-_SIDE, _SIDE).astype(np.intp) + _SIDE
    counts = np.stack([np.bincount(row, weights, len(_POINTS)) for row in places])
    result: Array = counts / weights.sum() + _USUAL_SHARE * _USUAL / _USUAL.sum()
    return result


def fit_curve(old: Activation, new: Activation, shares: Array, form: Form, offset_costs: Array) -> Curve:
    """Fit by Gauss-Newton. A channel's squared offset counts `offset_costs` times as an error."""
    points, terms = _POINTS.astype(np.float32), len(form.outer)
    wanted, outer, start = old(points), np.array(form.outer, np.float32)[:, None], np.array(form.inner)
    unknown = np.tile([*start, *[0] * (terms + 1)], (len(shares), 1))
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
        unknown[:, :terms] = unknown[:, :terms].clip(0.2 * start, 2 * start)
    error = (shares * misses()[1] ** 2).sum(axis=1) + offset_costs * unknown[:, -1] ** 2
    return Curve(unknown[:, :terms].T, unknown[:, terms:-1].T, unknown[:, -1], error)
