"""`auto`: the cheapest form of the activations that keeps the loss on held-out pictures well inside the gate's."""

import logging
import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Generic, NamedTuple, TypeVar

import numpy as np

from edgekiln.formats.onnx.quick import float_network
from edgekiln.model.activations import RELU
from edgekiln.model.graph import Model
from edgekiln.model.nodes import Conv
from edgekiln.quantize.activations.choice import Choice
from edgekiln.quantize.activations.replace import substitutes, with_activations
from edgekiln.quantize.activations.swap import Prices, Swap
from edgekiln.quantize.activations.widen import densified
from edgekiln.quantize.distillation.augmentation import augment
from edgekiln.quantize.fixed_point import fixed_rounding
from edgekiln.quantize.statistics import Statistics, is_large, spread
from edgekiln.quantize.workers import in_order
from edgekiln.runtime.arrays import Network

_AIM = 1 / 3  # of the gate's limit. The gate's own pictures are other ones, and its AP is noisy
# The estimate was fitted on COCO models. One with no doubtful boxes has this much more AP, and loses in proportion.
_IF_CONFIDENT = 2.5
_HOLDOUT_EVERY, _MOST_HELD_OUT, _SAMPLES = 5, 24, 48
# The per cent of the least error that one per cent more time must save.
_RATES = [1e9, *2.0 ** np.arange(8, -4, -1), 2.0**-6, 2.0**-9, 0]
_STEP = 1.1  # forms whose times are closer than this are not both tried
_FIRST_TIME = 1.2  # of the form that is tried first
_MOST_TRIALS = 3
_SLOPE = 1.0  # the loss falls as this power of the expected error, until two trials tell better
Attempt = TypeVar("Attempt")
log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Budget:
    max_loss: float  # points of the task's first metric
    layer_times: Callable[[Model], Mapping[str, float]]  # on the device, in any unit
    longest: float = math.inf  # that their sum may be
    fits: Callable[[Model], bool] = lambda model: True  # whether the device can take its wider layers
    may_use_relu: bool = True


class _Candidate(NamedTuple):
    swap: Swap
    choice: Choice
    time: float  # as a multiple of the time with one hard-swish a channel


class _Trial(NamedTuple, Generic[Attempt]):
    candidate: _Candidate
    attempt: Attempt
    loss: float


def held_out(count: int) -> list[int]:
    """Return the calibration pictures that judge the forms, and so fit no weights."""
    return spread(range(_HOLDOUT_EVERY - 1, count, _HOLDOUT_EVERY), _MOST_HELD_OUT)


def search(
    model: Model,
    stats: Statistics,
    budget: Budget,
    finish: Callable[[Model, Statistics], Attempt],
    network_of: Callable[[Attempt], Network],
    threads: int,
) -> Attempt:
    """Try a few forms, and return the best. `finish` refits and quantizes a model whose activations were swapped."""
    random, pictures = np.random.default_rng(0), [stats.pictures[index] for index in stats.held_out or [0]]
    samples = pictures + [augment(pictures[index % len(pictures)], random) for index in range(_SAMPLES - len(pictures))]

    def predict(network: Network) -> list[Sequence[object]]:
        return list(in_order(lambda pixels: stats.objective.predict(network(pixels)), samples, threads))

    def run(candidate: _Candidate) -> _Trial[Attempt]:
        attempt = finish(*candidate.swap.apply(candidate.choice))
        loss = stats.objective.estimated_loss(wanted, predict(network_of(attempt)))
        log.info("At %.2f times the time of one hard-swish, about %.2f points are lost.", candidate.time, loss)
        return _Trial(candidate, attempt, loss)

    wanted, aim = predict(float_network(model)), _AIM * budget.max_loss
    aim /= _IF_CONFIDENT if stats.is_confident else 1
    ladder = _ladder(model, stats, budget, threads)
    if is_large(model):  # a trial takes minutes, so a second is made only if it may turn a failure into a pass
        aim = budget.max_loss
    trials = [run([each for each in ladder if each.time <= _FIRST_TIME or each is ladder[0]][-1])]
    while stats.held_out and len(trials) < _MOST_TRIALS and (candidate := _next(ladder, trials, aim)):
        last = trials[-1]
        if is_large(model) and not last.loss * candidate.choice.cost / last.candidate.choice.cost <= aim < last.loss:
            break
        trials.append(run(candidate))
    enough = max(aim, _STEP * min(trial.loss for trial in trials))
    return min(trials, key=lambda trial: (trial.loss > enough, trial.candidate.time)).attempt


def _ladder(model: Model, stats: Statistics, budget: Budget, threads: int) -> list[_Candidate]:
    """Return forms from the cheapest to the most exact, as far as the device has the time."""
    new = substitutes(model, "auto")
    plain = with_activations(model, new)
    times, quick = budget.layer_times(plain), budget.layer_times(with_activations(model, dict.fromkeys(new, RELU)))
    dense = replace(plain, nodes=tuple(densified(node) if isinstance(node, Conv) else node for node in plain.nodes))
    prices = Prices(budget.layer_times(dense), {name: times[name] - quick[name] for name in new if budget.may_use_relu})
    swap, unit = Swap(model, stats, new, fixed_rounding(model), threads, prices), sum(times.values())
    least, ladder = swap.choose(0).cost, list[_Candidate]()
    for rate in _RATES:
        choice = swap.choose(rate * least / unit)
        swapped = swap.apply(choice)[0]
        time = sum(budget.layer_times(swapped).values())
        if not ladder or (_STEP * ladder[-1].time * unit <= time <= budget.longest and budget.fits(swapped)):
            ladder.append(_Candidate(swap, choice, time / unit))
    return ladder


def _next(ladder: Sequence[_Candidate], trials: Sequence[_Trial[Attempt]], aim: float) -> _Candidate | None:
    """Return the cheapest form that is likely to be good enough, if it could beat those that were tried."""
    slowest = max((each.candidate.time for each in trials if each.loss > aim), default=0)
    quickest = min((each.candidate.time for each in trials if each.loss <= aim), default=math.inf)
    between, last, slope = [each for each in ladder if slowest < each.time < quickest], trials[-1], _SLOPE
    costs, losses = np.log([[each.candidate.choice.cost, each.loss + 1e-9] for each in trials[-2:]]).T
    if costs[0] != costs[-1]:
        slope = float(np.clip((losses[-1] - losses[0]) / (costs[-1] - costs[0]), 0.25, 3))
    likely = [each for each in between if last.loss * (each.choice.cost / last.candidate.choice.cost) ** slope <= aim]
    return next(iter(likely or (between[-1:] if quickest == math.inf else [])), None)
