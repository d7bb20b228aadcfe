"""What the C# decoder must make of the known output, as rows of numbers for each task."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from edgekiln.runtime.arrays import Array
from edgekiln.runtime.tasks.classification import best_classes
from edgekiln.runtime.tasks.detection.decode import decode
from edgekiln.runtime.tasks.spec import Spec

CLASS_COUNT = 5
_SAMPLES = 100  # of each output
_EXACT = 1 << 24  # float32 holds each place up to here

Rows = Sequence[Sequence[float]]


class KnownResults(NamedTuple):
    name: str  # in the file's name and in the C#
    row_length: int
    rows: Callable[[Sequence[Array], Spec], Rows]

    def to_bytes(self, outputs: Sequence[Array], spec: Spec) -> bytes:
        rows = self.rows(outputs, spec)
        return np.array([len(rows), *np.ravel(rows)], "<f4").tobytes()


def _boxes(outputs: Sequence[Array], spec: Spec) -> Rows:
    return [(found.class_id, found.score, *found.box) for found in decode(outputs, spec, (spec.width, spec.height))]


def _values(outputs: Sequence[Array], spec: Spec) -> Rows:
    """Sample each output evenly. Its peak is added, since a heatmap may be empty but for one spot."""
    rows = []
    for index, output in enumerate(outputs):
        if (values := output.ravel()[:_EXACT]).size:
            places = np.union1d(np.linspace(0, values.size - 1, _SAMPLES).astype(int), values.argmax())
            rows += [(index, place, values[place]) for place in places]
    return rows


KNOWN_RESULTS = {
    "detect": KnownResults("boxes", 6, _boxes),
    "classify": KnownResults("classes", 2, lambda outputs, spec: best_classes(outputs, spec, CLASS_COUNT)),
    "tensors": KnownResults("values", 3, _values),
}
