"""The decoder of a classifier's output."""

from typing import TYPE_CHECKING, Any, Dict, List, Mapping, NamedTuple, Sequence, Tuple, cast

import numpy as np

from ..arrays import Array, softmax

if TYPE_CHECKING:
    from .spec import Spec


class Ranked(NamedTuple):
    class_id: int
    score: float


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


def class_head(spec: "Spec") -> ClassHead:
    return cast(ClassHead, spec.heads[0])


def best_classes(outputs: Sequence[Array], spec: "Spec", count: int) -> List[Ranked]:
    """Return the classes that score most, best first. Of equal scores, the lower class id comes first."""
    scores = class_head(spec).scores(outputs[0])
    return [Ranked(int(index), float(scores[index])) for index in np.argsort(-scores, kind="mergesort")[:count]]
