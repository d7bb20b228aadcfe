"""The decoder of a classifier's output."""

from typing import Any, Dict, Mapping, NamedTuple, Tuple

import numpy as np

from ..arrays import Array, softmax


class ClassHead(NamedTuple):
    """One output with a value for each class."""

    output: str
    softmax: bool = True  # the values are logits. Otherwise they are the scores themselves
    kind: str = "classes"

    @property
    def task(self) -> str:
        return "classify"

    @property
    def tensors(self) -> Tuple[str, ...]:
        return (self.output,)

    def to_json(self) -> Dict[str, Any]:
        return dict(self._asdict())

    @staticmethod
    def from_json(data: Mapping[str, Any]) -> "ClassHead":
        return ClassHead(**data)

    def scores(self, output: Array) -> Array:
        values = output.ravel().astype(np.float64)
        return softmax(values, axis=0) if self.softmax else values
