"""Swaps activations for fitted ones, and folds the fit's gains and shifts into the convolutions around them."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from edgekiln.model.activations import HARD_SWISH, LINEAR, Activation
from edgekiln.model.graph import INPUT, Model
from edgekiln.model.nodes import Add, Conv, Mul
from edgekiln.quantize.balance import floored
from edgekiln.quantize.curves import Curve, fit_curve, histogram
from edgekiln.quantize.survey import Affine, Survey
from edgekiln.quantize.ties import PINNED, carried, channel_ties, recode
from edgekiln.quantize.workers import in_order
from edgekiln.runtime.arrays import Array

_OUTER_GAINS = np.array([1, 1.2, 0.87, 0.77, 0.68, 0.6, 0.52])  # a pinned channel takes the first
_FORBIDDEN = 1e9
_HISTOGRAM_PICTURES = 40


def swap(model: Model, found: Survey, new: Mapping[str, Activation], threads: int) -> tuple[Model, Survey]:
    """`new` gives the activation of each convolution that changes."""
    ties = channel_ties(model, also_free=new)
    offset_costs = _offset_costs(model, ties)

    def candidates(name: str) -> Array:
        """Outer gains x the fields of a Curve x channels. Only for hard-swish does the outer gain matter."""
        samples = list(found.samples[name].values())
        shares = histogram(samples[:: max(1, len(samples) // _HISTOGRAM_PICTURES)])
        gains = _OUTER_GAINS if new[name] == HARD_SWISH else _OUTER_GAINS[:1]
        old = model.by_name[name].activation
        return np.array([fit_curve(old, new[name], shares, gain, offset_costs[ties[name]]) for gain in gains])

    curves = dict(zip(new, in_order(candidates, new, threads), strict=True))
    errors = np.zeros((len(offset_costs), max(map(len, curves.values()))))
    for name, options in curves.items():
        np.add.at(errors, ties[name], (options[:, -1] * floored(found.channels[name].cost_after)).T)
    errors[PINNED] = 0
    choices = errors.argmin(axis=1)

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
    return recode(replace(model, nodes=nodes), found, after, before)


def _offset_costs(model: Model, ties: Mapping[str, Array]) -> Array:
    """For each tie, the share of reads at which an offset cannot be undone: those of a convolution's zero padding."""
    costs = np.zeros(1 + max(tie.max() for tie in ties.values()))
    for node in model.nodes:
        if isinstance(node, Conv):
            _, height, width = model.shapes[node.inputs[0]]
            top, left, bottom, right = node.used_pads(model.shapes[node.inputs[0]])
            padded = (top + bottom) / (node.span[0] * height) + (left + right) / (node.span[1] * width)
            np.maximum.at(costs, ties[node.inputs[0]], padded)
        elif isinstance(node, Mul) or node.activation != LINEAR:
            costs[ties[node.name]] = _FORBIDDEN
    costs[PINNED] = _FORBIDDEN
    return costs
