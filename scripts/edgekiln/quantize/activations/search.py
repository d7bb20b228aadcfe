"""`auto`: the cheapest form of the activations that keeps the loss on held-out pictures well inside the gate's."""

import logging
import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Generic, NamedTuple, TypeVar

import numpy as np

from edgekiln.formats.onnx.quick import float_network
from edgekiln.model.graph import Model
from edgekiln.quantize.activations.choice import Choice
from edgekiln.quantize.activations.replace import substitutes, with_activations
from edgekiln.quantize.activations.swap import Swap
from edgekiln.quantize.distillation.augmentation import augment
from edgekiln.quantize.fixed_point import fixed_rounding
from edgekiln.quantize.statistics import Statistics, spread
from edgekiln.quantize.workers import in_order
from edgekiln.records.export import Substitute
from edgekiln.runtime.arrays import Network

_AIM = 1 / 3  # of the gate's limit. The gate's own pictures are other ones, and its AP is noisy
_HOLDOUT_EVERY, _MOST_HELD_OUT, _SAMPLES = 5, 24, 48
_RATES = 2.0 ** np.arange(2, -6, -1)  # per cent of the error that one per cent more time must save
_STEP = 1.1  # forms whose times are closer than this are not both tried
_MOST_TRIALS = 3
_SLOPE = 1.5  # the loss falls as this power of the expected error, until two trials tell better
_LEAKY_LOSS = 4  # leaky loses at least this many times what hard-swish does
_LARGE, _LARGE_TIME = 40e9, 1.35  # from these operations on a trial takes minutes, and the first form has this time
Attempt = TypeVar("Attempt")
log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Budget:
    max_loss: float  # points of the task's first metric
    layer_times: Callable[[Model], Mapping[str, float]]  # on the device, in any unit
    longest: float = math.inf  # that their sum may be
    has_leaky: bool = True

    def time(self, model: Model) -> float:
        return sum(self.layer_times(model).values())


class _Candidate(NamedTuple):
    substitute: Substitute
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
    finish: Callable[[Substitute, Model, Statistics], Attempt],
    network_of: Callable[[Attempt], Network],
    threads: int,
) -> Attempt:
    """Try a few forms, and return the best. `finish` refits and quantizes a model whose activations were swapped."""
    random, pictures = np.random.default_rng(0), [stats.pictures[index] for index in stats.held_out or [0]]
    samples = pictures + [augment(pictures[index % len(pictures)], random) for index in range(_SAMPLES - len(pictures))]

    def predict(network: Network) -> list[Sequence[object]]:
        return list(in_order(lambda pixels: stats.objective.predict(network(pixels)), samples, threads))

    def run(candidate: _Candidate) -> _Trial[Attempt]:
        attempt = finish(candidate.substitute, *candidate.swap.apply(candidate.choice))
        loss = stats.objective.estimated_loss(wanted, predict(network_of(attempt)))
        log.info("At %.2f times the time of one hard-swish, about %.2f points are lost.", candidate.time, loss)
        return _Trial(candidate, attempt, loss)

    def leaky() -> _Candidate:
        new = substitutes(model, "leaky")
        swap = Swap(model, stats, new, fixed_rounding(model), threads)
        return _Candidate("leaky", swap, swap.choose(math.inf), budget.time(with_activations(model, new)) / unit)

    wanted, aim = predict(float_network(model)), _AIM * budget.max_loss
    plain = with_activations(model, substitutes(model, "hard_swish"))
    if (unit := budget.time(plain)) > budget.longest and budget.has_leaky:
        return run(leaky()).attempt
    swap = Swap(model, stats, substitutes(model, "auto"), fixed_rounding(model), threads, budget.layer_times(plain))
    ladder = list(_ladder(swap, budget, unit))
    if model.operations > _LARGE:
        ladder, aim = ladder[sum(each.time <= _LARGE_TIME for each in ladder) - 1 :], budget.max_loss
    trials = [run(ladder[0])]
    if trials[0].loss * _LEAKY_LOSS <= aim and budget.has_leaky and model.operations <= _LARGE:
        trials.append(run(leaky()))
    elif stats.held_out:
        while len(trials) < _MOST_TRIALS and (candidate := _next(ladder, trials, aim)):
            trials.append(run(candidate))
    enough = max(aim, _STEP * min(trial.loss for trial in trials))
    return min(trials, key=lambda trial: (trial.loss > enough, trial.candidate.time)).attempt


def _ladder(swap: Swap, budget: Budget, unit: float) -> Iterator[_Candidate]:
    """Yield forms from the cheapest to the most exact, as far as the device has the time."""
    first, last = swap.choose(math.inf), 1.0
    yield _Candidate("hard_swish", swap, first, last)
    for rate in _RATES:
        choice = swap.choose(rate * first.cost / unit)
        time = budget.time(swap.apply(choice)[0])
        if _STEP * last * unit <= time <= budget.longest:
            last = time / unit
            yield _Candidate("auto", swap, choice, last)


def _next(ladder: Sequence[_Candidate], trials: Sequence[_Trial[Attempt]], aim: float) -> _Candidate | None:
    """Return the cheapest form that is likely to be good enough, if it could beat those that were tried."""
    coarse = max((each for each in trials if each.loss > aim), key=lambda each: each.candidate.time, default=None)
    if coarse is None:
        return None
    fine = min((each for each in trials if each.loss <= aim), key=lambda each: each.candidate.time, default=None)
    between = [
        each for each in ladder if coarse.candidate.time < each.time < (fine.candidate.time if fine else math.inf)
    ]
    other, slope, cost = fine or trials[0], _SLOPE, coarse.candidate.choice.cost
    if other.candidate.choice.cost != cost:
        slope = math.log(max(other.loss, 1e-9) / coarse.loss) / math.log(other.candidate.choice.cost / cost)
    likely = [each for each in between if coarse.loss * (each.choice.cost / cost) ** slope <= aim]
    return next(iter(likely or ([] if fine else between[-1:])), None)
