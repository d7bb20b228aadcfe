"""Swaps activations for fitted ones, and folds the fit's gains and shifts into the convolutions around them."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np

from edgekiln.model.activations import HARD_SWISH, LINEAR, RELU, Activation
from edgekiln.model.graph import INPUT, Model
from edgekiln.model.nodes import Add, Conv, Grid, InsertZeros, Mul
from edgekiln.quantize.activations.choice import Choice, Chooser, Rounding, channel_costs
from edgekiln.quantize.activations.curves import Curve, Form, best_curve, fit_curve, histogram
from edgekiln.quantize.activations.replace import with_activations
from edgekiln.quantize.activations.widen import doubling_prices, widen
from edgekiln.quantize.noise import rounding_error
from edgekiln.quantize.statistics import Affine, Statistics, peaks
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
# Of ReLU and leaky. A channel that stays near 0 is almost linear, and one that stays under 0 is best mirrored.
_HINGES = [Form((1,), (1,)), Form((1,), (0.5,), 0.2), Form((-1,), (-0.5,), 0.1)]
_FORBIDDEN = 1e9
_HISTOGRAM_PICTURES = 40


class Prices(NamedTuple):
    """The time of each layer on the device."""

    doubled: Mapping[str, float]  # in the form that second terms need: with hard-swish, and dense
    saved: Mapping[str, float]  # by ReLU in place of hard-swish; empty if no layer may take it


class Swap:
    """All the ways to give convolutions the activations in `new`. Fitting them is the slow part, and is done once."""

    def __init__(
        self,
        model: Model,
        stats: Statistics,
        new: Mapping[str, Activation],
        rounding: Rounding,
        threads: int,
        prices: Prices | None = None,
    ) -> None:
        """With `prices`, a channel may become the sum of two hard-swishes, and a layer may take ReLU."""
        self._model, self._stats, self._new, self._rounding, self._prices = model, stats, new, rounding, prices
        self._ties = ties = channel_ties(model, also_free=new)
        self._smooth = [name for name, activation in new.items() if not scales_freely(activation)]
        forms = _HARD_SWISHES + _PAIRS * bool(prices) if HARD_SWISH in new.values() else _RESCALED
        self._forms = forms if self._smooth else forms[:1]
        self._doubling = doubling_prices(model, ties, new, prices.doubled if prices else {})
        offset_costs = _offset_costs(model, ties)

        def fits(name: str) -> tuple[list[Curve], Curve | None]:
            samples = list(stats.samples[name].values())
            shares = histogram(samples[:: max(1, len(samples) // _HISTOGRAM_PICTURES)])
            fit = partial(
                fit_curve, model.by_name[name].activation, shares=shares, offset_costs=offset_costs[ties[name]]
            )
            may_flip = all(isinstance(node, Conv) for node in model.readers[name]) and ties[name].all()

            def hinge(activation: Activation) -> Curve:
                return best_curve([fit(activation, form=form) for form in (_HINGES if may_flip else _HINGES[:-1])])

            if scales_freely(new[name]):
                return [hinge(new[name])], None
            return [fit(new[name], form=form) for form in self._forms], hinge(RELU) if prices and prices.saved else None

        curves = dict(zip(new, in_order(fits, new, threads), strict=True))
        self._curves = {name: each for name, (each, _) in curves.items()}
        self._relus = {name: relu for name, (_, relu) in curves.items() if relu}
        self._chooser = self._chooser_without(frozenset())

    def choose(self, rate: float) -> Choice:
        """`rate` is what a unit of time must save, or infinity."""
        choice = self._chooser(rate)
        if not (self._prices and self._prices.saved):
            return choice
        # ReLU fits worse, but it is quicker, and its channels can be equalized however unlike their ranges are.
        costs, relus = self._relu_costs, set[str]()
        for names, ties in self._tied_layers:
            saved = sum(self._prices.saved[name] for name in sorted(names)) + choice.times[ties].sum()
            relus |= names if costs[ties].sum() - rate * saved < choice.costs[ties].sum() else set()
        choice, is_relu = self._chooser_without(frozenset(relus))(rate), np.zeros(len(costs), bool)
        for name in relus:
            is_relu[self._ties[name]] = True
        return choice._replace(costs=np.where(is_relu, costs, choice.costs), relus=frozenset(relus))

    def _chooser_without(self, relus: frozenset[str]) -> Chooser:
        curves = {name: self._curves[name] for name in self._smooth if name not in relus}
        return Chooser(self._model, self._stats, self._ties, self._forms, curves, self._rounding, self._doubling)

    @cached_property
    def _relu_costs(self) -> Array:
        """For each tie, ReLU's misfit, and the rounding that is left when each channel fills its grid."""
        costs = np.zeros(tie_count(self._ties))
        for node in (node for node in self._model.nodes if node.grid is Grid.OWN):
            error = rounding_error(peaks(self._model, self._stats, node.name))
            error += self._relus[node.name].error if node.name in self._relus else 0
            np.add.at(costs, self._ties[node.name], error * channel_costs(self._stats, node.name))
        return costs

    @cached_property
    def _tied_layers(self) -> list[tuple[set[str], Array]]:
        """The layers that must take ReLU together for their channels to be free, with those channels' ties."""
        groups: list[tuple[set[str], set[int]]] = []
        for name in self._new:
            names, ties = {name}, set(self._ties[name].tolist())
            for other in [group for group in groups if not ties.isdisjoint(group[1])]:
                groups.remove(other)
                names, ties = names | other[0], ties | other[1]
            groups.append((names, ties))
        return [(names, np.array(sorted(ties))) for names, ties in groups]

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

        gains = {name: shares[pick] / outer[pick] for name, pick in picks.items()}
        before, offsets = {}, {INPUT: np.zeros(model.spec.channels)}
        for node in model.nodes:
            sources, tie = [offsets[name] for name in node.inputs], self._ties[node.name][origins[node.name]]
            if node.name in self._new:
                curves = [self._relus[node.name]] if node.name in choice.relus else self._curves[node.name]
                fits = [curves[form] for form in picks[node.name][0]]
                places = zip(fits, picks[node.name][1], origins[node.name], strict=True)
                rows = [(fit.inner[term, old], fit.shift[term, old], fit.offset[old]) for fit, term, old in places]
                inner, shift, offsets[node.name] = np.array(rows).T
                before[node.name] = Affine(inner, shift)
                gains[node.name] = gains[node.name] * np.sign(inner)
            elif isinstance(node, Add):
                offsets[node.name] = sources[0] + sources[1]
            else:
                is_fresh = isinstance(node, Conv) or not tie.any()
                offsets[node.name] = np.zeros(len(tie)) if is_fresh else carried(node, sources)
        after = {name: Affine(gain, -offsets[name] * gain) for name, gain in gains.items()}
        model = with_activations(model, {**self._new, **dict.fromkeys(choice.relus, RELU)})
        return recode(model, replace(stats, limits=choice.limits), after, before)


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
