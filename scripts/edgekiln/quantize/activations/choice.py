"""Chooses each channel's form of activation, and each grid's range, for the least cost from misfit and INT8 together.

A smooth activation cannot be equalized afterwards. But a worse curve for a few wide channels can give all the others
a finer grid, and a second term can give a channel a better curve.
"""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from edgekiln.model.graph import Model
from edgekiln.model.nodes import Grid
from edgekiln.quantize.activations.curves import Curve, Form
from edgekiln.quantize.equalization import tail_powers
from edgekiln.quantize.noise import clipping_error, rounding_error
from edgekiln.quantize.statistics import TAIL_POWER, Statistics
from edgekiln.quantize.ties import PINNED, tie_count
from edgekiln.runtime.arrays import Array

_SWEEPS = 2
_LEAST_COST = 0.1
_LANES = 16  # a DPU works on this many channels at once, so copies come in such sets
_HEADROOM = 1.1  # the clipping bound is a little loose for rare peaks


@dataclass(frozen=True)
class Rounding:
    """How a number format rounds tensors."""

    grids: Mapping[str, str]  # of the tensors that are rounded
    limits: Array  # that a grid may have
    roundings: float  # that a value meets in an activation


class Choice(NamedTuple):
    forms: Array  # for each tie
    limits: dict[str, float]  # for each grid that holds a smooth activation
    costs: Array  # for each tie, what the misfit and those grids' rounding are expected to cost the results
    times: Array  # for each tie, what its second term adds
    relus: frozenset[str] = frozenset()  # the convolutions that take ReLU in place of their new activation

    @property
    def cost(self) -> float:
        return float(self.costs.sum())


class Chooser:
    def __init__(
        self,
        model: Model,
        stats: Statistics,
        ties: Mapping[str, Array],
        forms: Sequence[Form],
        curves: Mapping[str, Sequence[Curve]],
        rounding: Rounding,
        prices: Array,
    ) -> None:
        """`curves` has each smooth convolution's fit in each form. `prices` is the time of a second term, by tie."""
        self._prices, self._limits = prices, rounding.limits
        self._is_pair = np.array([len(form.outer) > 1 for form in forms])
        self._misfit = np.zeros((tie_count(ties), len(forms)))
        self._misfit[PINNED, 1:] = np.inf
        # What a channel's values are multiplied by, in each term. The last convolution of a tie speaks for it.
        clips, is_smooth = np.zeros_like(self._misfit), np.zeros(len(self._misfit), bool)
        for name, fits in curves.items():
            costs = channel_costs(stats, name)
            np.add.at(self._misfit, ties[name], np.array([fit.error * costs for fit in fits]).T)
            for index, (form, fit) in enumerate(zip(forms, fits, strict=True)):
                clips[ties[name], index] = np.square(form.outer) @ (fit.inner / _HEADROOM) ** TAIL_POWER
            is_smooth[ties[name]] = True
        rounds = np.array([np.square(form.outer).sum() for form in forms])
        parts: dict[str, list[tuple[Array, Array, Array]]] = defaultdict(list)
        for node in model.nodes:
            kept = is_smooth[ties[node.name]] & (ties[node.name] != PINNED) | (node.name in curves)
            if node.name in rounding.grids and node.grid is Grid.OWN and kept.any():
                tie, costs = ties[node.name][kept], channel_costs(stats, node.name)[kept, None]
                times = rounding.roundings if node.name in curves else 1
                tails = tail_powers(model, stats, node.name)[kept, None]
                parts[rounding.grids[node.name]].append((tie, times * costs * rounds, costs * tails * clips[tie]))
        self._grids = {grid: _by_tie(*map(np.concatenate, zip(*each, strict=True))) for grid, each in parts.items()}
        families = defaultdict(list)
        makers = defaultdict(list)
        for name in curves:
            for tie in ties[name].tolist():
                makers[tie].append(name)
        for tie, names in makers.items():
            if np.isfinite(prices[tie]):
                families[tuple(names)].append(tie)
        self._families = [np.array(each) for each in families.values()]

    def __call__(self, rate: float) -> Choice:
        """Choose by coordinate descent over the grids. `rate` is what a unit of time must save, or infinity."""
        with np.errstate(invalid="ignore"):
            charges = np.where(self._is_pair, np.nan_to_num(rate * self._prices, nan=np.inf, posinf=np.inf)[:, None], 0)
        costs, limits = self._descend(charges)
        doubled = np.zeros(len(costs), bool)
        for family in self._families if self._is_pair.any() else ():
            gains = costs[family][:, ~self._is_pair].min(axis=1) - (costs + charges)[family][:, self._is_pair].min(
                axis=1
            )
            order = np.argsort(-gains, kind="stable")
            counts = [*range(0, len(family), _LANES), len(family)]
            doubled[family[order[: counts[int(np.append(0, gains[order].cumsum())[counts].argmax())]]]] = True
        charges = np.where(self._is_pair == doubled[:, None], 0, np.inf)
        costs, limits = self._descend(charges)
        return Choice(
            (costs + charges).argmin(axis=1), limits, (costs + charges).min(axis=1), np.where(doubled, self._prices, 0)
        )

    def _descend(self, charges: Array) -> tuple[Array, dict[str, float]]:
        """Return the cost of each tie in each form, and the limits that it is the cost at."""
        noises: dict[str, Array] = {}
        costs, limits, options = self._misfit.copy(), {}, self._limits[:, None, None]
        for grid, (ties, rounds, clips) in [*self._grids.items()] * _SWEEPS:
            others = costs[ties] - noises.get(grid, 0)
            noise = np.minimum(rounds * rounding_error(options) + clipping_error(options, clips), 1e9)
            best = int((others + charges[ties] + noise).min(axis=2).sum(axis=1).argmin())
            noises[grid], limits[grid], costs[ties] = noise[best], float(self._limits[best]), others + noise[best]
        return costs, limits


def channel_costs(stats: Statistics, name: str) -> Array:
    """Return the costs with a floor for inactive channels. Before equalization a mean would be that of one outlier."""
    costs = stats.channels[name].cost_after
    result: Array = costs + _LEAST_COST * np.median(costs) + 1e-20
    return result


def _by_tie(ties: Array, *values: Array) -> tuple[Array, ...]:
    """Sum the rows of one tie."""
    distinct, places = np.unique(ties, return_inverse=True)
    sums = np.zeros((len(values), len(distinct), values[0].shape[1]))
    for total, rows in zip(sums, values, strict=True):
        np.add.at(total, places, rows)
    return distinct, *sums
