"""Whether a model is tuned, how boldly, and whether the result is kept."""

import logging
import math
from itertools import cycle, islice
from statistics import fmean
from typing import NamedTuple

import numpy as np

from edgekiln.model.activations import HARD_SWISH
from edgekiln.model.graph import Model
from edgekiln.quantize.survey import Survey, spread
from edgekiln.quantize.tuning.judge import find_boxes, mismatch, unseen_labels
from edgekiln.quantize.tuning.loop import learn
from edgekiln.quantize.tuning.pupil import Pupil
from edgekiln.quantize.tuning.variants import variant
from edgekiln.quantize.workers import in_order

_FULL, _LEAST = 16_000, 4_000  # variants. Fewer than the least seldom pay
_WORK = 2.5e12  # operations of the model, over all variants: about five minutes on one core
_VALUE_WORK = 100  # operations that take as long as one value of a tensor does
_PICTURE_BYTES = 512 << 20
_JUDGES, _TRIALS = 8, 96  # one picture in 8 is kept back, and 96 variants of those judge the result
_TOLERANCE = 1.2  # lower peaks cost the float model a little, which INT8 pays back
_NAMED = 5  # labels in a warning
_RATE, _PRESSURE = 0.015, 5.0  # at the greatest `_boldness`
_FEW_WEIGHTS = 250_000
_LOWEST_CEILING = 8  # hard-swish bends up to 3, so it cannot be squeezed much further
_HEADROOM = 7 / 8
log = logging.getLogger(__name__)


class Tuning(NamedTuple):
    original: Model  # as it was read
    pictures: int  # how many variants to learn from
    asked: bool = True  # False where it is only the default, and must take no risk that cannot be judged


def affordable_pictures(model: Model) -> int:
    """How many variants a fixed amount of arithmetic pays for, or 0. The clock has no say, so builds repeat."""
    work = model.operations + _VALUE_WORK * sum(int(np.prod(shape)) for shape in model.shapes.values())
    count = min(_FULL, 1000 * int(_WORK / work / 1000))
    return count if count >= _LEAST else 0


def tune(model: Model, found: Survey, tuning: Tuning, threads: int) -> Model | None:
    """None where it is left out, or does harm on pictures that it did not learn from."""
    if len(found.pictures) < _JUDGES:
        log.warning("Tuning needs at least %d calibration pictures, so it is left out.", _JUDGES)
        return None
    chosen = spread(range(len(found.pictures)), max(_JUDGES, _PICTURE_BYTES // found.pictures[0].nbytes))
    pictures = [found.pictures[index] for index in chosen]
    random = np.random.default_rng(0)  # the refit has seen the judges themselves, so it is their variants that count
    judges = [variant(picture, random) for picture in islice(cycle(pictures[::_JUDGES]), _TRIALS)]
    del pictures[::_JUDGES]
    if missing := unseen_labels(tuning.original, pictures, threads):
        named = ", ".join(missing[:_NAMED]) + (f" and {len(missing) - _NAMED} more" if missing[_NAMED:] else "")
        outcome = "may lose classes" if tuning.asked else "is left out"
        log.warning("Tuning %s, since its pictures show no %s. Add such pictures to the calibration.", outcome, named)
        if not tuning.asked:
            return None

    wanted = find_boxes(tuning.original, judges, threads)
    if not any(wanted):
        log.warning("Tuning is left out, since the pictures that would judge it show no objects.")
        return None

    pupil = Pupil(model, tuning.original, _ceilings(model, found))
    boldness = _boldness(model, found, tuning.pictures)
    pressure = _PRESSURE * boldness * fmean(in_order(pupil.distance, judges, threads))
    finished = learn(pupil, pictures, tuning.pictures, _RATE * boldness, pressure, threads)
    before, after = (mismatch(wanted, find_boxes(each, judges, threads)) for each in (model, pupil.model))
    if not finished or not after < _TOLERANCE * before:
        log.warning("Tuning took the model away from the original, so it is undone. More pictures may help.")
        return None
    log.info("Tuning changed the mismatch with the original's boxes by %+.0f%%.", 100 * (after / before - 1))
    return pupil.model


def _boldness(model: Model, found: Survey, pictures: int) -> float:
    """Large steps find better weights, but need many pictures a weight to settle, and upset doubtful boxes."""
    enough = _FULL * math.sqrt(max(model.parameters / _FEW_WEIGHTS, 1))
    return min(pictures / enough, 1) * (1 if found.sure else 0.45)


def _ceilings(model: Model, found: Survey) -> dict[str, float]:
    """For each hard-swish, what it must stay under to earn a grid that is twice as fine."""
    tails = {conv.name: found.channels[conv.name].tail.max() for conv in model.convs if conv.activation == HARD_SWISH}
    return {name: _HEADROOM * 2.0 ** int(np.log2(max(tail, _LOWEST_CEILING))) for name, tail in tails.items()}
