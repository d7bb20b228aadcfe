"""The accuracy gate of a detector."""

from collections.abc import Sequence

from edgekiln.records.export import LayerRecord
from edgekiln.records.verdict import Accuracy, Gate, Limits
from edgekiln.tasks.detection.diagnosis import diagnose, label_trouble
from edgekiln.tasks.detection.judgement import judge
from edgekiln.tasks.task import Circumstances


def accuracy_gate(
    accuracy: Accuracy,
    limits: Limits,
    layers: Sequence[LayerRecord] = (),
    build: Circumstances | None = None,
) -> Gate:
    """Judge the result of `accuracy.compare`. The summary has a line of figures, and then a line for each cause."""
    judgement = judge(accuracy, limits)
    if judgement.judged_by and (lost := accuracy.get("best_class_loss", 0)) > 0:
        judgement.sentences.append(
            f"`outputs: boxes` keeps only each box's best class, which costs about {lost:.2f} points."
        )
    causes = diagnose(judgement, accuracy, layers, build or Circumstances()) if judgement.failed else []
    return judgement.gate(accuracy, [label_trouble(judgement, accuracy)], causes)
