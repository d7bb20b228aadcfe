"""Decides whether a model is tuned, at what learning rate, and whether the result is kept."""

import logging
import math
from collections.abc import Sequence
from itertools import cycle, islice
from statistics import fmean
from typing import Any, NamedTuple

import numpy as np

from edgekiln.formats.onnx.quick import float_network
from edgekiln.model.activations import HARD_SWISH
from edgekiln.model.graph import Model
from edgekiln.quantize.activations.replace import replaceable
from edgekiln.quantize.distillation.augmentation import augment
from edgekiln.quantize.distillation.student import Student
from edgekiln.quantize.distillation.training import train
from edgekiln.quantize.statistics import Statistics, spread
from edgekiln.quantize.workers import in_order
from edgekiln.runtime.arrays import Array
from edgekiln.tasks.objective import objective_for
from edgekiln.text import shortened

_MOST_SAMPLES, _LEAST_SAMPLES = 16_000, 4_000  # fewer than the least seldom help
_WORK = 2.5e12  # operations of the model, over all samples: about five minutes on one core
_VALUE_WORK = 100  # operations that take as long as one value of a tensor does
_PICTURE_BYTES = 512 << 20
_HOLDOUT_EVERY, _VALIDATION_SAMPLES = 8, 96
_TOLERANCE = 1.2  # lower peaks cost the float model a little, which INT8 pays back
_NAMED = 5  # labels in a warning
_RATE, _RANGE_PENALTY = 0.015, 5.0  # where `_lr_scale` is 1
_FEW_WEIGHTS = 250_000
_LOWEST_CEILING = 8  # hard-swish bends up to 3, so it cannot be squeezed much further
_HEADROOM = 7 / 8
log = logging.getLogger(__name__)


class Tuning(NamedTuple):
    teacher: Model  # the model as it was read
    samples: int  # how many augmented samples to train on
    asked: bool = True  # False where it is only the default, which takes no risk that it cannot measure


def plan_tuning(model: Model, teacher: Model, samples: int | None) -> Tuning | None:
    """Return the tuning for a target's setting, where None stands for `auto`."""
    if not replaceable(model):
        if samples:
            log.warning("The model has no Mish or Swish to replace, so it is not tuned. Remove the target's `tuning`.")
        return None
    count = affordable_samples(model) if samples is None else samples
    if samples is None and not count:
        log.info("This model is too large to be tuned in a few minutes. The target's `tuning` can ask for it.")
    return Tuning(teacher, count, asked=samples is not None) if count else None


def affordable_samples(model: Model) -> int:
    """Return how many samples a fixed number of operations allows, or 0. No clock is read, so builds repeat."""
    work = model.operations + _VALUE_WORK * sum(int(np.prod(shape)) for shape in model.shapes.values())
    count = min(_MOST_SAMPLES, 1000 * int(_WORK / work / 1000))
    return count if count >= _LEAST_SAMPLES else 0


def distill(model: Model, stats: Statistics, tuning: Tuning, threads: int) -> Model | None:
    """Return the tuned model, or None where tuning is left out, or does harm on the held-out pictures."""
    if len(stats.pictures) < _HOLDOUT_EVERY:
        log.warning("Tuning needs at least %d calibration pictures, so it is left out.", _HOLDOUT_EVERY)
        return None
    chosen = spread(range(len(stats.pictures)), max(_HOLDOUT_EVERY, _PICTURE_BYTES // stats.pictures[0].nbytes))
    # The reconstruction may have seen the held-out pictures themselves, but not augmented samples of them.
    random, held_out = np.random.default_rng(0), stats.held_out or chosen[::_HOLDOUT_EVERY]
    validation = [augment(stats.pictures[index], random) for index in islice(cycle(held_out), _VALIDATION_SAMPLES)]
    pictures = [stats.pictures[index] for index in chosen if index not in held_out]
    if missing := stats.objective.unseen_labels(predict(tuning.teacher, pictures, threads)):
        outcome, named = "may lose classes" if tuning.asked else "is left out", shortened(missing, _NAMED)
        log.warning("Tuning %s, since its pictures show no %s. Add such pictures to the calibration.", outcome, named)
        if not tuning.asked:
            return None

    wanted = predict(tuning.teacher, validation, threads)
    if not any(wanted):
        log.warning("Tuning is left out, since the pictures that would judge it show no objects.")
        return None

    student = Student(model, tuning.teacher, _ceilings(model, stats))
    lr_scale = _lr_scale(model, stats, tuning.samples)
    range_penalty = _RANGE_PENALTY * lr_scale * fmean(in_order(student.distance, validation, threads))
    finished = train(student, pictures, tuning.samples, _RATE * lr_scale, range_penalty, threads)
    before, after = (
        stats.objective.mismatch(wanted, predict(each, validation, threads)) for each in (model, student.model)
    )
    if not finished or not after < _TOLERANCE * before:
        log.warning("Tuning took the model away from the original, so it is undone. More pictures may help.")
        return None
    log.info("Tuning changed the mismatch with the original's results by %+.0f%%.", 100 * (after / before - 1))
    return student.model


def predict(model: Model, pictures: Sequence[Array], threads: int) -> list[Sequence[Any]]:
    """Return a float model's decoded results for each picture. Tuning is judged by these, and not by its own loss."""
    network, objective = float_network(model), objective_for(model.spec)
    return list(in_order(lambda pixels: objective.predict(network(pixels)), pictures, threads))


def _lr_scale(model: Model, stats: Statistics, samples: int) -> float:
    """Large steps find better weights, but need many samples a weight to converge, and disturb low scores."""
    enough = _MOST_SAMPLES * math.sqrt(max(model.parameters / _FEW_WEIGHTS, 1))
    return min(samples / enough, 1) * (1 if stats.is_confident else 0.45)


def _ceilings(model: Model, stats: Statistics) -> dict[str, float]:
    """Return, for each hard-swish, what it must stay under to get a grid that is twice as fine."""
    tails = {conv.name: stats.channels[conv.name].tail.max() for conv in model.convs if conv.activation == HARD_SWISH}
    return {name: _HEADROOM * 2.0 ** int(np.log2(max(tail, _LOWEST_CEILING))) for name, tail in tails.items()}
