"""The training loop of distillation, on augmented samples of the calibration pictures."""

from collections import deque
from collections.abc import Iterator, Sequence
from statistics import median

import numpy as np

from edgekiln.progress import progress
from edgekiln.quantize.distillation.augmentation import augment
from edgekiln.quantize.distillation.soap import Soap
from edgekiln.quantize.distillation.student import Student
from edgekiln.quantize.workers import in_order
from edgekiln.runtime.arrays import Array

_BATCH = 8
_WARM_UP = 20  # steps
_HEAD_SCALE = 0.2  # a head's weights are mostly those of its scores, and its boxes need smaller steps
_DIVERGED = 1e15  # squares of a larger gradient would overflow


def train(
    student: Student, pictures: Sequence[Array], count: int, rate: float, range_penalty: float, threads: int
) -> bool:
    """Train on `count` samples, or return False on diverging. `rate` is relative to each layer's usual weight."""
    model, steps = student.model, -(-count // _BATCH)
    optimizers: dict[str, Soap] = {}
    for conv in model.convs:
        scale = float(np.sqrt(np.square(conv.weight).mean())) * (_HEAD_SCALE if conv.name in model.outputs else 1)
        optimizers |= {f"{conv.name}/weight": Soap(conv.weight, scale), f"{conv.name}/bias": Soap(conv.bias, scale)}
    batches = _gradients(student, pictures, steps, range_penalty, threads)
    for step, gradients in enumerate(progress(batches, steps, "steps of tuning")):
        if not all(np.abs(gradient).max() < _DIVERGED for gradient in gradients.values()):
            return False
        schedule = min(step / _WARM_UP, 1) * (1 - step / steps)
        for name, gradient in gradients.items():
            optimizers[name].step(gradient, rate * schedule)
    return True


def _gradients(
    student: Student, pictures: Sequence[Array], steps: int, range_penalty: float, threads: int
) -> Iterator[dict[str, Array]]:
    """Each batch's sum. A sample on which the models differ unusually much counts less."""

    def sample_gradient(number: int) -> tuple[float, dict[str, Array]]:
        random = np.random.default_rng(number)
        return student.gradients(augment(pictures[int(random.integers(len(pictures)))], random), range_penalty)

    recent: deque[float] = deque(maxlen=50)
    for step in range(steps):
        total = {name: np.zeros_like(values) for name, values in student.parameters.items()}
        for distance, gradients in in_order(sample_gradient, range(step * _BATCH, (step + 1) * _BATCH), threads):
            recent.append(distance)
            weight = (median(recent) / distance) ** 0.5 if distance > median(recent) else 1
            for name, gradient in gradients.items():
                total[name] += weight * gradient
        yield total
