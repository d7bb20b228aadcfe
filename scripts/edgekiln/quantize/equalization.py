"""Cross-layer equalization: every channel's gain and every grid's range, chosen together for the least cost."""

from collections.abc import Hashable, Mapping
from typing import NamedTuple

import numpy as np
from scipy.optimize import Bounds, minimize

from edgekiln.model.graph import Model
from edgekiln.model.nodes import Conv
from edgekiln.quantize.noise import Noise, Term, high_power, vector_term
from edgekiln.quantize.statistics import Statistics, is_large, peaks
from edgekiln.quantize.ties import PINNED, channel_ties, rescale, tie_count
from edgekiln.runtime.arrays import Array

_START = 4.0  # the peak that every free channel is given to begin with
_REACH = 5.0  # of the logarithm of a gain, from there
_ITERATIONS, _ITERATIONS_IF_LARGE = 60, 25
_FEEDBACK = 0.7  # the share of the weights' rounding noise that error feedback leaves
_NEAR_PEAK = 1.0  # cells a picture that count as lying at a channel's peak
_COHERENCE = 5.0  # clipping errs the same way in neighbouring cells, which costs more than noise does
# A floor on a channel's cost, as a share of its tensor's mean: a small calibration set leaves some channels inactive.
_LEAST_COST = 0.05


class Equalized(NamedTuple):
    model: Model
    stats: Statistics
    limits: dict[str, float]  # for each grid, the largest magnitude to hold


def equalize(
    model: Model, stats: Statistics, grids: Mapping[str, str], given: Mapping[str, float], *, powers_of_two: bool
) -> Equalized:
    """Rescale the channels, and choose the range of each grid.

    `grids` names the grid of each tensor that is rounded, and `given` holds the limits that are not free.
    With `powers_of_two`, weights and biases have one grid a tensor, and the gains are tuned to fill such grids.
    """
    ties = channel_ties(model)
    start = _starting_gains(model, stats, ties)
    terms = _terms(*rescale(model, stats, {name: start[tie] for name, tie in ties.items()}), ties, grids, powers_of_two)
    noise = Noise([term for term in terms if term.grid not in given or term.rows.any()], len(start))
    fixed: dict[Hashable, float] = {name: limit for name, limit in given.items() if name in noise.grids}
    steps = _ITERATIONS_IF_LARGE if is_large(model) else _ITERATIONS
    logs = _descend(noise, _descend(noise, np.zeros(len(start)), fixed, steps), fixed, steps)
    free = [grid for grid in dict.fromkeys(grids.values()) if grid not in given]
    if powers_of_two:
        weights: list[Hashable] = [(conv.name, "weight") for conv in model.convs]
        # Grids that lie near a power of two go first, and the gains that are still free make up for them.
        for names, within in ((free, 0.5), (weights, 0.15), (weights, 0.3), (weights, 0.5)):
            best = np.log2(noise(logs, fixed).limits)
            for name in names:
                exponent = best[noise.grids[name]] + 0.1  # clipping costs more than rounding does
                if name not in fixed and abs(exponent - round(exponent)) <= within:
                    fixed[name] = 2.0 ** round(exponent)
            logs = _descend(noise, logs, fixed, steps)
    best = noise(logs, fixed).limits
    limits = {name: fixed.get(name, float(best[noise.grids[name]])) for name in free}
    gains = start * np.exp(logs)
    return Equalized(*rescale(model, stats, {name: gains[tie] for name, tie in ties.items()}), {**limits, **given})


def floored(costs: Array) -> Array:
    result: Array = costs + _LEAST_COST * costs.mean() + 1e-20
    return result


def tail_powers(model: Model, stats: Statistics, name: str) -> Array:
    """Each channel's mean `high_power`, from the tails of a few pictures and the peaks of all."""
    _, height, width = model.shapes[name]
    rarity = _NEAR_PEAK / (height * width * min(len(stats.pictures), 100))
    return _COHERENCE * high_power(stats.channels[name].tail) + rarity * high_power(peaks(model, stats, name))


def _starting_gains(model: Model, stats: Statistics, ties: Mapping[str, Array]) -> Array:
    sizes = np.zeros(tie_count(ties))
    for name, tie in ties.items():
        peak = peaks(model, stats, name)
        np.maximum.at(sizes, tie, np.maximum(peak, 0.01 * peak.max()))
    gains = _START / np.where(sizes > 1e-15, sizes, _START)
    gains[PINNED] = 1
    return gains


def _terms(
    model: Model, stats: Statistics, ties: Mapping[str, Array], grids: Mapping[str, str], per_tensor: bool
) -> list[Term]:
    terms = []
    for name, grid in grids.items():
        costs = floored(stats.channels[name].cost_after)
        terms.append(vector_term(grid, ties[name], costs, tail_powers(model, stats, name)))
    for conv in model.convs:
        costs = floored(stats.channels[conv.name].cost_before)
        terms.append(_weight_term(conv, (conv.name, "weight") if per_tensor else None, ties, costs, stats))
        if per_tensor:
            terms.append(vector_term((conv.name, "bias"), ties[conv.name], _FEEDBACK * costs, high_power(conv.bias)))
    return terms


def _weight_term(conv: Conv, grid: Hashable, ties: Mapping[str, Array], costs: Array, stats: Statistics) -> Term:
    shape = conv.groups, -1
    variance = floored(stats.channels[conv.inputs[0]].variance).reshape(shape)
    sizes = np.abs(conv.weight).max(axis=(2, 3)).reshape(*shape, conv.weight.shape[1])
    rows, columns = ties[conv.name].reshape(shape), ties[conv.inputs[0]].reshape(shape)
    rounding = _FEEDBACK * conv.weight[0, 0].size * variance
    return Term(grid, rows, columns, costs.reshape(shape), rounding, high_power(sizes) * variance[:, None])


def _descend(noise: Noise, logs: Array, fixed: Mapping[Hashable, float], steps: int) -> Array:
    """L-BFGS, with each variable scaled by its curvature: the channels' costs differ by orders of magnitude."""
    curve = noise(logs, fixed).curve
    scale = np.sqrt(curve + 0.1 * np.median(curve) + 1e-12)
    reach = _REACH * scale
    reach[PINNED] = 0

    def cost(point: Array) -> tuple[float, Array]:
        estimate = noise(point / scale, fixed)
        return estimate.log_cost, estimate.slope / scale

    options = {"maxiter": steps, "maxfun": 2 * steps}
    best = minimize(cost, logs * scale, jac=True, method="L-BFGS-B", bounds=Bounds(-reach, reach), options=options)
    result: Array = best.x / scale
    return result
