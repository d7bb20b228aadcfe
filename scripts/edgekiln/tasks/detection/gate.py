"""The accuracy gate of a detector."""

from collections.abc import Iterator, Sequence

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
    figures = " ".join([*judgement.sentences, *(_parts_of_the_loss(accuracy) if judgement.judged_by else ())])
    causes = diagnose(judgement, accuracy, layers, build or Circumstances()) if judgement.failed else []
    lines = [figures, label_trouble(judgement, accuracy), *(f"Likely cause: {cause}" for cause in causes)]
    return Gate("accuracy", "failed" if judgement.failed else "passed", "\n".join(filter(None, lines)))


def _parts_of_the_loss(accuracy: Accuracy) -> Iterator[str]:
    if "replacement_loss" in accuracy:
        replacement, int8 = accuracy["replacement_loss"], accuracy["int8_loss"]
        yield f"Replacing the activations cost {replacement:.2f} points, and INT8 {int8:.2f}."
    if (lost := accuracy.get("best_class_loss", 0)) > 0:
        yield f"`outputs: boxes` keeps only each box's best class, which costs about {lost:.2f} points."
