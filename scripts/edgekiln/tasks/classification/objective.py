"""What a quantizer must preserve in a classifier: the logits of the classes that compete for a picture."""

from collections.abc import Sequence

import numpy as np

from edgekiln.runtime.arrays import Array
from edgekiln.runtime.tasks.classification import class_head
from edgekiln.runtime.tasks.spec import Spec
from edgekiln.tasks.objective import Objective
from edgekiln.tasks.plain_objective import PlainObjective

_ANY_CLASS = 0.1  # shared among all classes: a floor on the cost of those that the pictures lack, or leave in no doubt

Predictions = Sequence[Sequence[Array]]


def make_objective(spec: Spec) -> Objective:
    return _ClassObjective(spec)


class _ClassObjective(PlainObjective):
    def error_costs(self, outputs: Sequence[Array]) -> list[Array]:
        """A logit costs its Fisher information. Values that are scores already cost the same in every class."""
        scores = self._scores(outputs)
        information = scores * (1 - scores) if class_head(self.spec).softmax else np.zeros_like(scores)
        return [(information + _ANY_CLASS / len(scores)).reshape(outputs[0].shape).astype(np.float32)]

    def distillation_loss(
        self, outputs: Sequence[Array], teacher_outputs: Sequence[Array], teacher: Spec
    ) -> tuple[float, list[Array]]:
        """Twice the Kullback-Leibler divergence, or without a softmax the squared error."""
        got, wanted = self._scores(outputs), class_head(teacher).scores(teacher_outputs[0])
        distance = float(((got - wanted) ** 2).sum())
        if class_head(self.spec).softmax:
            distance = 2 * float(wanted @ np.log((wanted + 1e-30) / (got + 1e-30)))
        return distance, [(got - wanted).reshape(outputs[0].shape).astype(np.float32)]

    def predict(self, outputs: Sequence[Array]) -> list[Array]:
        return [self._scores(outputs)]

    def mismatch(self, first: Predictions, second: Predictions) -> float:
        """The sum of the scores' differences."""
        return sum(float(np.abs(ours - theirs).sum()) for (ours,), (theirs,) in zip(first, second, strict=True))

    def estimated_loss(self, original: Predictions, other: Predictions) -> float:
        """Half the squared change of the scores stands in for the gate's estimate, which is 0 until a choice flips."""
        changes = [np.square(ours - theirs).sum() for (ours,), (theirs,) in zip(original, other, strict=True)]
        return 100 * float(np.mean(changes)) / 2

    def unseen_labels(self, predictions: Predictions) -> list[str]:
        seen = {int(scores.argmax()) for (scores,) in predictions}
        return [label for class_id, label in enumerate(self.spec.labels) if class_id not in seen]

    def _scores(self, outputs: Sequence[Array]) -> Array:
        return class_head(self.spec).scores(outputs[0])
