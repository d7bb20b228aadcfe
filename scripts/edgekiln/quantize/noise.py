"""What rounding and clipping will cost the detections, as a smooth function of the channels' gains.

A grid that holds magnitudes up to L has rounding noise in proportion to L², and clips a value x by at most a constant
times x² (x / L) ** 30. Both are sums of powers of the gains, so the total is convex in their logarithms.
"""

from collections.abc import Hashable, Mapping
from typing import NamedTuple

import numpy as np

from edgekiln.quantize.statistics import TAIL_POWER
from edgekiln.quantize.ties import PINNED
from edgekiln.runtime.arrays import Array

POWER = TAIL_POWER - 2
_ROUNDING = 1 / (12 * 127.5**2)
_CLIPPING = (2 / POWER) ** 2 / (1 + 2 / POWER) ** (POWER + 2)
_SIZES = 1e-5, 1e4  # keeps the powers inside float64
_TINY = 1e-280


class Term(NamedTuple):
    """Values that are multiplied by their row's gain and divided by their column's, and then rounded."""

    grid: Hashable  # terms with the same name share a limit; None gives each row its own
    rows: Array  # ties: groups x rows
    columns: Array  # ties: groups x columns
    costs: Array  # of noise of variance 1 in a row
    rounding: Array  # for each column, the noise that errors of variance 1 in its values make
    clipping: Array  # groups x rows x columns: the same, times the high power of the values


def high_power(sizes: Array) -> Array:
    result: Array = np.abs(sizes).clip(*_SIZES).astype(np.float64) ** TAIL_POWER
    return result


def rounding_error(limits: Array) -> Array:
    """The mean squared error of rounding to grids with these limits."""
    result: Array = _ROUNDING * limits**2
    return result


def clipping_error(limits: Array, powers: Array) -> Array:
    """A bound on the mean squared error of clipping to these limits, from the values' mean `high_power`."""
    result: Array = _CLIPPING * powers / limits**POWER
    return result


def vector_term(grid: Hashable, ties: Array, costs: Array, powers: Array) -> Term:
    """Channels that each have one gain, one cost and one mean `high_power`."""
    return Term(grid, ties[None], np.array([[PINNED]]), costs[None], np.ones((1, 1)), powers[None, :, None])


class Noise:
    """The sum of some terms. A grid's limit is the best one for the gains, unless `limits` fixes it."""

    def __init__(self, terms: list[Term], count: int) -> None:
        self.terms, self.count = terms, count
        self.grids: dict[Hashable, int] = {}
        places: list[int] = []
        for number, term in enumerate(terms):
            names = [(number, row) if term.grid is None else term.grid for row in range(term.rows.size)]
            places += [self.grids.setdefault(name, len(self.grids)) for name in names]
        self._places = np.array(places)
        self._rows = np.concatenate([term.rows.ravel() for term in terms])
        self._columns = np.concatenate([term.columns.ravel() for term in terms])
        self._costs = np.concatenate([term.costs.ravel() for term in terms])
        self._ends = np.cumsum([term.rows.size for term in terms])

    def __call__(self, logs: Array, fixed: Mapping[Hashable, float]) -> "Estimate":
        gains = np.exp(logs)
        up, down = gains**2, gains**-POWER
        columns = [(term.rounding * up[term.columns], down[term.columns]) for term in self.terms]
        rounding, clipping = [], []
        for term, (rounds, clips) in zip(self.terms, columns, strict=True):
            rounding.append(rounds.sum(axis=1).repeat(term.rows.shape[1]))
            clipping.append((term.clipping @ clips[:, :, None]).ravel())
        row_rounds, row_clips = _ROUNDING * self._costs / up[self._rows], _CLIPPING * self._costs / down[self._rows]
        rounded, clipped = row_rounds * np.concatenate(rounding), row_clips * np.concatenate(clipping)

        ratio = (np.bincount(self._places, clipped) + _TINY) / (np.bincount(self._places, rounded) + _TINY)
        best = (POWER / 2 * ratio) ** (1 / (POWER + 2))
        limits = best.copy()
        limits[[self.grids[name] for name in fixed]] = list(fixed.values())
        wide, narrow = (limits**2)[self._places], (limits**-POWER)[self._places]
        rounded, clipped, row_rounds, row_clips = (
            rounded * wide,
            clipped * narrow,
            row_rounds * wide,
            row_clips * narrow,
        )

        by_rounding, by_clipping = [], []
        for term, (rounds, clips), end in zip(self.terms, columns, self._ends, strict=True):
            rows, shape = slice(end - term.rows.size, end), term.rows.shape
            by_rounding.append((rounds * row_rounds[rows].reshape(shape).sum(axis=1, keepdims=True)).ravel())
            by_clipping.append((clips * (row_clips[rows].reshape(shape)[:, None] @ term.clipping)[:, 0]).ravel())
        total = rounded.sum() + clipped.sum()
        parts = [
            (-2, np.bincount(self._rows, rounded, self.count)),
            (POWER, np.bincount(self._rows, clipped, self.count)),
            (2, np.bincount(self._columns, np.concatenate(by_rounding), self.count)),
            (-POWER, np.bincount(self._columns, np.concatenate(by_clipping), self.count)),
        ]
        slope, curve = (np.sum([power**order * part for power, part in parts], axis=0) / total for order in (1, 2))
        return Estimate(float(np.log(total)), slope, curve, best)


class Estimate(NamedTuple):
    log_cost: float
    slope: Array  # of log_cost, by the logarithm of each tie's gain
    curve: Array  # roughly, its second derivative
    limits: Array  # the best for each grid, in the order of `Noise.grids`
