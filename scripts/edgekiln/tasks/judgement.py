"""How any task's figures are held against a target's limits, and the sentences that say so."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from edgekiln.records.verdict import (
    MIN_AGREEMENT,
    ClassComparison,
    ClassScores,
    Comparison,
    Gate,
    Interval,
    JudgedBy,
    Limits,
)
from edgekiln.tasks.bootstrap import MOST_PICTURES, is_settled, pictures_to_settle
from edgekiln.text import shortened

ESTIMATE = "the loss estimated from the scores"

_MISMATCHED_SHARE = 0.1  # of all objects: with more under a wrong id, the labels cannot be relied on
_LEAST_COLLAPSE = 10.0  # points of one class's score
_NARROW = 1.25  # a steadier measure that is over its limit by less than this factor may be so by chance


@dataclass
class Judgement:
    judged_by: JudgedBy | None = None
    sentences: list[str] = field(default_factory=list)  # the figures, and how each compares with its limit
    failed: list[str] = field(default_factory=list)  # measures, such as "AP50", "agreement" and "float model"
    doubtful: list[str] = field(default_factory=list)  # those of `failed` that other pictures might pass

    def add(self, measure: str, passed: bool, sentence: str, doubtful: bool = False) -> None:
        self.sentences.append(sentence)
        if not passed:
            self.failed.append(measure)
            self.doubtful += [measure] * doubtful

    def gate(self, accuracy: Comparison, notes: Iterable[str | None], causes: Iterable[str]) -> Gate:
        """Return the accuracy gate. Its summary has a line of figures, and then a line for each note and cause."""
        sentences = list(self.sentences)
        if self.judged_by and "replacement_loss" in accuracy:
            replacement, int8 = accuracy["replacement_loss"], accuracy["int8_loss"]
            sentences.append(f"Replacing the activations cost {replacement:.2f} points, and INT8 {int8:.2f}.")
        lines = [" ".join(sentences), *notes, *(f"Likely cause: {cause}" for cause in causes)]
        return Gate("accuracy", "failed" if self.failed else "passed", "\n".join(filter(None, lines)))


class Loss(NamedTuple):
    measure: str
    points: float
    interval: Interval
    pictures: int
    steadier_name: str  # of a measure of the same loss that varies less from one set of pictures to another
    steadier: float


def judge_loss(judgement: Judgement, loss: Loss, key: str, limit: float) -> None:
    """The interval decides if it lies on one side of the limit. If it does not, the steadier measure does."""
    measured = f"{loss.measure} loses {loss.points:.2f} {describe_interval(loss.interval)}"
    if is_settled(loss.interval, limit, loss.pictures):
        sentence = f"{measured}, {describe_side(loss.points, limit)} the {key} of {limit:g}."
        judgement.add(loss.measure, loss.points <= limit, sentence)
        return
    needed = pictures_to_settle(loss.points, loss.interval, limit, loss.pictures)
    settle = f"About {needed:,}" if needed else f"Only more than {MOST_PICTURES:,}"
    judgement.add(
        loss.measure,
        loss.steadier <= limit,
        f"{measured}, which is too uncertain to compare with the {key} of {limit:g}. {settle} pictures would settle "
        f"it. So {loss.steadier_name} decides: it is {loss.steadier:.2f}, {describe_side(loss.steadier, limit)} the "
        "limit.",
        doubtful=loss.steadier < _NARROW * limit,
    )


def judge_agreement(judgement: Judgement, accuracy: Comparison, limits: Limits, remark: str = "") -> None:
    agreement, floor, ends = accuracy["agreement"] or 0.0, limits["min_agreement"], accuracy["intervals"]["agreement"]
    judgement.judged_by = "agreement"
    judgement.add(
        "agreement",
        agreement >= floor,
        f"Agreement with the float model is {agreement:.1f} {describe_interval(ends)} on {describe_pictures(accuracy)}"
        f"{remark}, {'at least' if agreement >= floor else 'under'} the min_agreement of {floor:g}.",
        doubtful=ends[1] >= floor,
    )


def judge_estimate(judgement: Judgement, accuracy: ClassComparison, limits: Limits, measure: str) -> None:
    estimate, limit = accuracy["estimated_loss"], limits["max_loss"]
    shown = f"The loss of {measure}, estimated from the scores, is {estimate:.2f}"
    if limits["min_agreement"] < MIN_AGREEMENT:  # the user has chosen to accept a file that strays further
        judgement.sentences.append(f"{shown}. max_loss was not applied to it, since min_agreement was lowered.")
    else:
        sentence = f"{shown}, {describe_side(estimate, limit)} the max_loss of {limit:g}."
        judgement.add("agreement", estimate <= limit, sentence, doubtful=estimate < _NARROW * limit)


def judge_classes(
    judgement: Judgement, collapsed: Sequence[ClassScores], measure: str, allowed: float, things: str
) -> None:
    lost = [row for row in collapsed if row["float"] - row["shipped"] > max(allowed, _LEAST_COLLAPSE)]
    named = [
        f"'{row['label']}' ({row['objects']} {things}) falls from {row['float']:.1f} to {row['shipped']:.1f}"
        for row in sorted(lost, key=lambda row: -row["objects"])
    ]
    if named:
        subject = "A class has" if len(named) == 1 else f"{len(named)} classes have"
        judgement.add("class", False, f"{subject} collapsed. In {measure}, {shortened(named, 3)}.")


def refuse_box_limits(judgement: Judgement, limits: Limits, results: str) -> None:
    """Fail on a limit that cannot be judged. The plan refuses it earlier, unless only the graph tells the task."""
    for key in ("max_ap_loss", "min_ap50"):
        if key in limits:
            sentence = f"`evaluation.{key}` is a limit on the AP of boxes, and this model gives {results}."
            judgement.add("limit", False, f"{sentence} Remove that key, and use `max_loss` or `min_agreement`.")


def is_largely_mismatched(accuracy: ClassComparison) -> bool:
    wrong = {mismatch["label"] for mismatch in accuracy["mismatches"]}
    objects = sum(row["objects"] for row in accuracy["classes"] if row["label"] in wrong)
    return objects > _MISMATCHED_SHARE * sum(row["objects"] for row in accuracy["classes"])


def describe_pictures(accuracy: Comparison, count: int | None = None) -> str:
    count = accuracy["pictures"] if count is None else count
    if accuracy["altered"]:
        return f"{count} altered {'copy' if count == 1 else 'copies'} of calibration pictures"
    return f"{count} picture{'s' * (count != 1)}"


def describe_interval(ends: Interval) -> str:
    return f"(95% interval {ends[0]:.2f} to {ends[1]:.2f})"


def describe_side(value: float, limit: float) -> str:
    return "within" if value <= limit else "over"
