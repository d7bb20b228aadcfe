"""Holds the measured accuracy against a target's limits."""

from dataclasses import dataclass, field
from typing import Literal

from edgekiln.records.verdict import AP_LOSS_FACTOR, MIN_AGREEMENT, Accuracy, ClassScores, Interval, JudgedBy, Limits
from edgekiln.tasks.detection.bootstrap import MOST_PICTURES, is_settled, pictures_to_settle
from edgekiln.text import shortened

Measure = Literal["float model", "AP50", "AP50:95", "agreement", "class", "floor"]

_USELESS_AP50 = 1.0
_MISMATCHED_SHARE = 0.1  # of all objects: with more under a wrong id, the labels cannot be relied on
_LEAST_COLLAPSE = 10.0  # points of one class's AP50
_NARROW = 1.25  # a steadier measure that is over its limit by less than this factor may be so by chance


@dataclass
class Judgement:
    judged_by: JudgedBy | None = None
    sentences: list[str] = field(default_factory=list)  # the figures, and how each compares with its limit
    failed: list[Measure] = field(default_factory=list)
    doubtful: list[Measure] = field(default_factory=list)  # those of `failed` that other pictures might pass

    def add(self, measure: Measure, passed: bool, sentence: str, doubtful: bool = False) -> None:
        self.sentences.append(sentence)
        if not passed:
            self.failed.append(measure)
            self.doubtful += [measure] * doubtful


def judge(accuracy: Accuracy, limits: Limits) -> Judgement:
    """Apply every limit that the pictures allow. Where the labels cannot judge, agreement does."""
    judgement = Judgement()
    is_scorable = accuracy["labelled"] and accuracy["float"]["ap50"] > max(_USELESS_AP50, limits["max_loss"])
    if accuracy["constant"] and not is_scorable:
        same = f"The float model gives the same scores for all {accuracy['pictures']} pictures, so it finds nothing."
        judgement.add("float model", False, same)
        return judgement
    if is_scorable:
        judgement.judged_by = "labels"
        _judge_by_labels(judgement, accuracy, limits)
    elif accuracy["labelled"]:
        judgement.sentences.append(
            f"The float model itself has an AP50 of {accuracy['float']['ap50']:.2f}, which is too little for a "
            f"max_loss of {limits['max_loss']:g} to judge by."
        )
    if not is_scorable or is_largely_mismatched(accuracy):
        _judge_by_agreement(judgement, accuracy, limits)
    if "min_ap50" in limits:
        ap50, floor = accuracy["shipped"]["ap50"], limits["min_ap50"]
        shown = f"The shipped file's AP50 is {ap50:.2f} {_shown(accuracy['intervals']['ap50'])}"
        judgement.add(
            "floor", ap50 >= floor, f"{shown}, {'at least' if ap50 >= floor else 'under'} the min_ap50 of {floor:g}."
        )
    return judgement


def is_largely_mismatched(accuracy: Accuracy) -> bool:
    wrong = {mismatch["label"] for mismatch in accuracy["mismatches"]}
    objects = sum(row["objects"] for row in accuracy["classes"] if row["label"] in wrong)
    return objects > _MISMATCHED_SHARE * sum(row["objects"] for row in accuracy["classes"])


def _judge_by_labels(judgement: Judgement, accuracy: Accuracy, limits: Limits) -> None:
    before, after = accuracy["float"], accuracy["shipped"]
    judgement.sentences.append(
        f"AP50 {after['ap50']:.2f} against {before['ap50']:.2f} in float (AP50:95 {after['ap']:.2f} against "
        f"{before['ap']:.2f}) on {_pictures(accuracy)}."
    )
    _judge_loss(judgement, accuracy, "AP50", limits["max_loss"])
    _judge_loss(judgement, accuracy, "AP50:95", limits.get("max_ap_loss", AP_LOSS_FACTOR * limits["max_loss"]))
    _judge_classes(judgement, accuracy["collapsed"], "AP50", limits["max_loss"])


def _judge_loss(judgement: Judgement, accuracy: Accuracy, measure: Measure, limit: float) -> None:
    """The interval decides if it lies on one side of the limit. If it does not, a steadier measure does."""
    if measure == "AP50":
        key, loss, ends = "max_loss", accuracy["loss"], accuracy["intervals"]["loss"]
        steadier, name = accuracy["estimated_loss"], "the loss estimated from the scores"
    else:
        key, loss, ends = "max_ap_loss", accuracy["ap_loss"], accuracy["intervals"]["ap_loss"]
        steadier, name = accuracy["weighted_ap_loss"], "the loss with classes weighted by their objects"
    measured = f"{measure} loses {loss:.2f} {_shown(ends)}"
    if is_settled(ends, limit, accuracy["pictures"]):
        judgement.add(measure, loss <= limit, f"{measured}, {_side(loss, limit)} the {key} of {limit:g}.")
        return
    needed = pictures_to_settle(loss, ends, limit, accuracy["pictures"])
    settle = f"About {needed:,}" if needed else f"Only more than {MOST_PICTURES:,}"
    judgement.add(
        measure,
        steadier <= limit,
        f"{measured}, which is too uncertain to compare with the {key} of {limit:g}. {settle} pictures would settle "
        f"it. So {name} decides: it is {steadier:.2f}, {_side(steadier, limit)} the limit.",
        doubtful=steadier < _NARROW * limit,
    )


def _judge_by_agreement(judgement: Judgement, accuracy: Accuracy, limits: Limits) -> None:
    agreement, floor = accuracy["agreement"], limits["min_agreement"]
    if agreement is None:
        nothing = f"The float model finds nothing in the {_pictures(accuracy)}, so the shipped file cannot be checked."
        judgement.add("float model", False, nothing)
        return
    judgement.judged_by, ends = "agreement", accuracy["intervals"]["agreement"]
    judgement.add(
        "agreement",
        agreement >= floor,
        f"Agreement with the float model is {agreement:.1f} {_shown(ends)} on {_pictures(accuracy)}"
        f"{'' if accuracy['labelled'] else ' without labels'}, {'at least' if agreement >= floor else 'under'} the "
        f"min_agreement of {floor:g}.",
        doubtful=ends[1] >= floor,
    )
    estimate, limit = accuracy["estimated_loss"], limits["max_loss"]
    shown = f"The loss of AP50, estimated from the scores, is {estimate:.2f}"
    if floor < MIN_AGREEMENT:  # the user has chosen to accept a file that strays further
        judgement.sentences.append(f"{shown}. max_loss was not applied to it, since min_agreement was lowered.")
    else:
        sentence = f"{shown}, {_side(estimate, limit)} the max_loss of {limit:g}."
        judgement.add("agreement", estimate <= limit, sentence, doubtful=estimate < _NARROW * limit)
    _judge_classes(judgement, accuracy["collapsed_in_agreement"], "agreement", 100 - floor)


def _judge_classes(judgement: Judgement, collapsed: list[ClassScores], measure: str, allowed: float) -> None:
    lost = [row for row in collapsed if row["float"] - row["shipped"] > max(allowed, _LEAST_COLLAPSE)]
    named = [
        f"'{row['label']}' ({row['objects']} objects) falls from {row['float']:.1f} to {row['shipped']:.1f}"
        for row in sorted(lost, key=lambda row: -row["objects"])
    ]
    if named:
        subject = "A class has" if len(named) == 1 else f"{len(named)} classes have"
        judgement.add("class", False, f"{subject} collapsed. In {measure}, {shortened(named, 3)}.")


def _pictures(accuracy: Accuracy) -> str:
    count = accuracy["pictures"]
    if accuracy["altered"]:
        return f"{count} altered {'copy' if count == 1 else 'copies'} of calibration pictures"
    return f"{count} picture{'s' * (count != 1)}"


def _shown(ends: Interval) -> str:
    return f"(95% interval {ends[0]:.2f} to {ends[1]:.2f})"


def _side(value: float, limit: float) -> str:
    return "within" if value <= limit else "over"
