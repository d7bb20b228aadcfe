"""Swaps activations for fitted ones, and folds the fit's gains and shifts into the convolutions around them."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from edgekiln.model.activations import HARD_SWISH, LINEAR, Activation
from edgekiln.model.graph import INPUT, Model
from edgekiln.model.nodes import Add, Conv, InsertZeros, Mul
from edgekiln.quantize.activations.choice import Choice, Chooser, Rounding
from edgekiln.quantize.activations.curves import Curve, Form, fit_curve, histogram
from edgekiln.quantize.activations.replace import with_activations
from edgekiln.quantize.activations.widen import doubling_prices, widen
from edgekiln.quantize.statistics import Affine, Statistics
from edgekiln.quantize.ties import PINNED, carried, channel_ties, recode, scales_freely, tie_count
from edgekiln.quantize.workers import in_order
from edgekiln.runtime.arrays import Array


def _single(*gains: float) -> list[Form]:
    return [Form((gain,), (1 / gain,)) for gain in gains]


# A pinned channel takes the first form.
_RESCALED = _single(1, 1.1, 1.25, 1.5, 2, 3, 0.9, 0.8, 0.65)  # of an activation that stays what it is
_HARD_SWISHES = _single(1, 1.2, 0.87, 0.77, 0.68, 0.6, 0.52, 1.45, 1.8, 2.5)
# SiLU is close to 0.383 f(1.6 x) + 0.545 f(0.71 x), where f is hard-swish. Larger gains take a narrower range.
_PAIRS = [
    Form((0.383 * gain, 0.545 * gain), (1.6 / gain, 0.71 / gain)) for gain in (0.7, 0.85, 1, 1.15, 1.35, 1.7, 2.5)
]
_FORBIDDEN = 1e9
_HISTOGRAM_PICTURES = 40


class Swap:
    """All the ways to give convolutions the activations in `new`. Fitting them is the slow part, and is done once."""

    def __init__(
        self,
        model: Model,
        stats: Statistics,
        new: Mapping[str, Activation],
        rounding: Rounding,
        threads: int,
        layer_times: Mapping[str, float] | None = None,
    ) -> None:
        """With `layer_times`, which set its price, a channel may become the sum of two hard-swishes."""
        self._model, self._stats, self._new = model, stats, new
        self._ties = ties = channel_ties(model, also_free=new)
        smooth = [name for name, activation in new.items() if not scales_freely(activation)]
        forms = _HARD_SWISHES + _PAIRS * bool(layer_times) if HARD_SWISH in new.values() else _RESCALED
        self._forms = forms if smooth else forms[:1]
        offset_costs = _offset_costs(model, ties)

        def fits(name: str) -> list[Curve]:
            samples = list(stats.samples[name].values())
            shares = histogram(samples[:: max(1, len(samples) // _HISTOGRAM_PICTURES)])
            old = model.by_name[name].activation
            return [fit_curve(old, new[name], shares, form, offset_costs[ties[name]]) for form in self._forms]

        self._curves = dict(zip(new, in_order(fits, new, threads), strict=True))
        curves, prices = (
            {name: self._curves[name] for name in smooth},
            doubling_prices(model, ties, new, layer_times or {}),
        )
        self.choose = Chooser(model, stats, ties, self._forms, curves, rounding, prices)

    def apply(self, choice: Choice) -> tuple[Model, Statistics]:
        counts = np.array([len(form.outer) for form in self._forms])[choice.forms]
        outer, shares = (np.array([np.resize(each, 2) for each in table]) for table in _terms(self._forms))
        origins = {name: np.arange(len(tie)).repeat(counts[tie]) for name, tie in self._ties.items()}
        # For each channel of the wider model: its form, and which term of that it is.
        picks = {
            name: (choice.forms[self._ties[name][old]], np.append(0, np.diff(old) == 0))
            for name, old in origins.items()
        }
        model, stats = widen(self._model, self._stats, origins, {name: shares[pick] for name, pick in picks.items()})

        before, offsets = {}, {INPUT: np.zeros(model.spec.channels)}
        for node in model.nodes:
            sources, tie = [offsets[name] for name in node.inputs], self._ties[node.name][origins[node.name]]
            if node.name in self._new:
                fits = [self._curves[node.name][form] for form in picks[node.name][0]]
                places = zip(fits, picks[node.name][1], origins[node.name], strict=True)
                rows = [(fit.inner[term, old], fit.shift[term, old], fit.offset[old]) for fit, term, old in places]
                inner, shift, offsets[node.name] = np.array(rows).T
                before[node.name] = Affine(inner, shift)
            elif isinstance(node, Add):
                offsets[node.name] = sources[0] + sources[1]
            else:
                is_fresh = isinstance(node, Conv) or not tie.any()
                offsets[node.name] = np.zeros(len(tie)) if is_fresh else carried(node, sources)
        gains = {name: shares[pick] / outer[pick] for name, pick in picks.items()}
        after = {name: Affine(gain, -offsets[name] * gain) for name, gain in gains.items()}
        return recode(with_activations(model, self._new), replace(stats, limits=choice.limits), after, before)


def _terms(forms: Sequence[Form]) -> tuple[list[Array], list[Array]]:
    """Return each term's outer gain, and its share of the slope."""
    slopes = [np.multiply(form.outer, form.inner) for form in forms]
    return [np.array(form.outer) for form in forms], [slope / slope.sum() for slope in slopes]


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
