"""The verdicts on a file that is about to ship, in the words that the terminal, the manifest and the report use."""

import math
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from edgekiln.evaluate.diagnosis import Circumstances, diagnose, label_trouble
from edgekiln.evaluate.judgement import judge
from edgekiln.evaluate.parity import TOLERANCES
from edgekiln.records.verdict import Accuracy, GateRecord, Limits, State


class Gate(NamedTuple):
    name: str
    state: State
    summary: str

    def record(self) -> GateRecord:
        return GateRecord(name=self.name, state=self.state, summary=self.summary)


def parity_gate(suffix: str, error: float, precision: str) -> Gate:
    found = (
        f"differs from the model by {error:.2g} on a sample picture, and {precision} allows {TOLERANCES[precision]:g}."
    )
    if error <= TOLERANCES[precision]:
        return Gate("parity", "passed", f"The {suffix} file {found}")
    if not math.isfinite(error):
        found = "gives NaN, infinity or outputs of the wrong shape on a sample picture."
    advice = {
        "fp32": "Please report this, with the cfg.",
        "fp16": "The model's values may be too large for fp16: use fp32.",
        "int8": "Calibrate on pictures like those that the device will see.",
    }
    return Gate("parity", "failed", f"The {suffix} file {found} {advice[precision]}")


def limits_gate(faults: Sequence[str]) -> Gate:
    if not faults:
        return Gate("DPU limits", "passed", "Every fix position and shift in the graph is within the DPU's limits.")
    return Gate("DPU limits", "failed", f"The graph breaks {len(faults)} of the DPU's limits: {'; '.join(faults[:5])}.")


def accuracy_gate(
    accuracy: Accuracy | None,
    limits: Limits | None,
    layers: Sequence[Mapping[str, Any]] = (),
    build: Circumstances | None = None,
) -> Gate:
    """Judge the result of `accuracy.compare`. The summary has a line of figures, and then a line for each cause."""
    if limits is None:
        return Gate("accuracy", "not run", "It is turned off by `evaluation: false`.")
    if accuracy is None:
        return Gate("accuracy", "not run", "A float target has it only when `evaluation` names a data set.")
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
