"""Swaps activations for fitted ones, and folds the fit's gains and shifts into the convolutions around them."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from edgekiln.model.activations import HARD_SWISH, LINEAR, Activation
from edgekiln.model.graph import INPUT, Model
from edgekiln.model.nodes import Add, Conv, InsertZeros, Mul
from edgekiln.quantize.activations.curves import Curve, fit_curve, histogram
from edgekiln.quantize.equalization import floored, tail_powers
from edgekiln.quantize.noise import grid_error
from edgekiln.quantize.positions import ALIGNED
from edgekiln.quantize.statistics import Affine, Statistics
from edgekiln.quantize.ties import PINNED, carried, channel_ties, recode, shared_grids, tie_count
from edgekiln.quantize.workers import in_order
from edgekiln.runtime.arrays import Array

_OUTER_GAINS = np.array([1, 1.2, 0.87, 0.77, 0.68, 0.6, 0.52, 1.7, 2.5])  # a pinned channel takes the first
_LIMITS = 2.0 ** np.arange(2, 8)  # that the grid after a hard-swish may have
_FORBIDDEN = 1e9
_HISTOGRAM_PICTURES = 40


def swap_activations(
    model: Model, stats: Statistics, new: Mapping[str, Activation], threads: int
) -> tuple[Model, Statistics]:
    """`new` gives the activation of each convolution that changes."""
    ties = channel_ties(model, also_free=new)
    offset_costs = _offset_costs(model, ties)

    def candidates(name: str) -> Array:
        """Outer gains x the fields of a Curve x channels. Only for hard-swish does the outer gain matter."""
        samples = list(stats.samples[name].values())
        shares = histogram(samples[:: max(1, len(samples) // _HISTOGRAM_PICTURES)])
        gains = _OUTER_GAINS if new[name] == HARD_SWISH else _OUTER_GAINS[:1]
        old = model.by_name[name].activation
        return np.array([fit_curve(old, new[name], shares, gain, offset_costs[ties[name]]) for gain in gains])

    curves = dict(zip(new, in_order(candidates, new, threads), strict=True))
    misfits = {name: options[:, -1] for name, options in curves.items() if new[name] == HARD_SWISH}
    choices = _choose_gains(model, stats, ties, misfits)

    before, offsets = {}, {INPUT: np.zeros(model.spec.channels)}
    for node in model.nodes:
        sources, tie = [offsets[name] for name in node.inputs], ties[node.name]
        if node.name in new:
            curve = Curve(*curves[node.name][choices[tie], :, np.arange(len(tie))].T)
            before[node.name], offsets[node.name] = Affine(curve.inner, curve.shift), curve.offset
        elif isinstance(node, Add):
            offsets[node.name] = sources[0] + sources[1]
        else:
            offsets[node.name] = (
                np.zeros(len(tie)) if isinstance(node, Conv) or not tie.any() else carried(node, sources)
            )
    outer = {name: _OUTER_GAINS[choices[tie]] for name, tie in ties.items()}
    after = {name: Affine(1 / gain, -offsets[name] / gain) for name, gain in outer.items()}
    nodes = tuple(replace(node, activation=new[node.name]) if node.name in new else node for node in model.nodes)
    return recode(replace(model, nodes=nodes), stats, after, before)


def _choose_gains(model: Model, stats: Statistics, ties: Mapping[str, Array], misfits: Mapping[str, Array]) -> Array:
    """For each tie, the outer gain with the least cost, from the curve's misfit and from INT8 together.

    Hard-swish cannot be equalized afterwards. A worse curve for a few wide channels can give all a finer grid.
    """
    grids = shared_grids(model, *ALIGNED)
    costs, by_limit = {}, {grid: np.zeros(len(_LIMITS)) for grid in grids.values()}
    for name, misfit in misfits.items():
        noise = grid_error(np.outer(_LIMITS, _OUTER_GAINS)[:, :, None], tail_powers(model, stats, name))
        costs[name] = (misfit + noise) * floored(stats.channels[name].cost_after)  # limits x gains x channels
        by_limit[grids[name]] += costs[name].min(axis=1).sum(axis=1)
    totals = np.zeros((tie_count(ties), len(_OUTER_GAINS)))
    for name, cost in costs.items():
        np.add.at(totals, ties[name], cost[by_limit[grids[name]].argmin()].T)
    totals[PINNED] = 0
    return np.asarray(totals.argmin(axis=1))


def _offset_costs(model: Model, ties: Mapping[str, Array]) -> Array:
    """For each tie, the share of reads at which an offset cannot be undone: those of a convolution's zero padding."""
    costs = np.zeros(tie_count(ties))
    for node in model.nodes:
        if isinstance(node, Conv):
            _, height, width = model.shapes[node.inputs[0]]
            top, left, bottom, right = node.used_pads(model.shapes[node.inputs[0]])
            padded = (top + bottom) / (node.span[0] * height) + (left + right) / (node.span[1] * width)
            np.maximum.at(costs, ties[node.inputs[0]], padded)
        elif isinstance(node, Mul | InsertZeros) or node.activation != LINEAR:
            costs[ties[node.name]] = _FORBIDDEN
    costs[PINNED] = _FORBIDDEN
    return costs
