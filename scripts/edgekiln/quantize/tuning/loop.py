"""Variants of the calibration pictures go through both models, and the weights follow the difference."""

from collections import deque
from collections.abc import Iterator, Sequence
from statistics import median

import numpy as np

from edgekiln.progress import progress
from edgekiln.quantize.tuning.descent import Descent
from edgekiln.quantize.tuning.pupil import Pupil
from edgekiln.quantize.tuning.variants import variant
from edgekiln.quantize.workers import in_order
from edgekiln.runtime.arrays import Array

_BATCH = 8
_WARM_UP = 20  # steps
_HEAD_SCALE = 0.2  # a head's weights are mostly those of its scores, and its boxes need smaller steps
_DIVERGED = 1e15  # squares of a larger gradient would overflow


def learn(pupil: Pupil, pictures: Sequence[Array], count: int, rate: float, pressure: float, threads: int) -> bool:
    """Learn from `count` variants, or return False on diverging. `rate` is relative to each layer's usual weight."""
    model, steps = pupil.model, -(-count // _BATCH)
    descents: dict[str, Descent] = {}
    for conv in model.convs:
        scale = float(np.sqrt(np.square(conv.weight).mean())) * (_HEAD_SCALE if conv.name in model.outputs else 1)
        descents |= {f"{conv.name}/weight": Descent(conv.weight, scale), f"{conv.name}/bias": Descent(conv.bias, scale)}
    batches = _gradients(pupil, pictures, steps, pressure, threads)
    for step, gradients in enumerate(progress(batches, steps, "steps of tuning")):
        if not all(np.abs(gradient).max() < _DIVERGED for gradient in gradients.values()):
            return False
        share = min(step / _WARM_UP, 1) * (1 - step / steps)
        for name, gradient in gradients.items():
            descents[name].step(gradient, rate * share)
    return True


def _gradients(
    pupil: Pupil, pictures: Sequence[Array], steps: int, pressure: float, threads: int
) -> Iterator[dict[str, Array]]:
    """Each batch's sum. A variant on which the models differ unusually much counts less."""

    def study(number: int) -> tuple[float, dict[str, Array]]:
        random = np.random.default_rng(number)
        return pupil.gradients(variant(pictures[int(random.integers(len(pictures)))], random), pressure)

    recent: deque[float] = deque(maxlen=50)
    for step in range(steps):
        total = {name: np.zeros_like(values) for name, values in pupil.parameters.items()}
        for distance, gradients in in_order(study, range(step * _BATCH, (step + 1) * _BATCH), threads):
            recent.append(distance)
            weight = (median(recent) / distance) ** 0.5 if distance > median(recent) else 1
            for name, gradient in gradients.items():
                total[name] += weight * gradient
        yield total
