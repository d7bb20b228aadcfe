"""The accuracy gate of a classifier."""

import logging
import math
from collections.abc import Iterator, Sequence

from edgekiln.records.export import LayerRecord
from edgekiln.records.verdict import ClassifierAccuracy, Limits
from edgekiln.tasks.diagnosis import common_causes
from edgekiln.tasks.judgement import (
    ESTIMATE,
    Judgement,
    Loss,
    describe_pictures,
    is_largely_mismatched,
    judge_agreement,
    judge_classes,
    judge_estimate,
    judge_loss,
    refuse_box_limits,
)
from edgekiln.tasks.task import Assessment, Circumstances
from edgekiln.text import shortened

log = logging.getLogger(__name__)

_LEAST_LABELLED = 0.5  # with a smaller share of the pictures in classes' folders, agreement is judged too
_FEWEST_FOR_VARIETY = 10
_RENAME = "Name each folder after its class, or give the model `names` that match the folders."


def assess(
    accuracy: ClassifierAccuracy,
    labels: Sequence[str],
    limits: Limits,
    layers: Sequence[LayerRecord],
    build: Circumstances,
) -> Assessment:
    judgement = _judge(accuracy, len(labels), limits)
    refuse_box_limits(judgement, limits, "classes")
    notes = [] if accuracy["constant"] else list(_label_trouble(accuracy, labels))
    for note in notes:
        log.warning("%s", note)
    causes = common_causes(judgement, accuracy, "top-1" if accuracy["labelled"] else "agreement", layers, build)
    return Assessment(judgement.gate(accuracy, notes, causes), accuracy, judgement.judged_by)


def _judge(accuracy: ClassifierAccuracy, classes: int, limits: Limits) -> Judgement:
    """Apply every limit that the pictures allow. Where the folders cannot judge, agreement does."""
    judgement, pictures = Judgement(), describe_pictures(accuracy)
    if accuracy["constant"]:
        same = f"The float model gives the same scores for all {pictures}, so the shipped file cannot be checked."
        judgement.add("float model", False, same)
        return judgement
    before, after = accuracy["float"]["top1"], accuracy["shipped"]["top1"]
    is_scorable = accuracy["labelled"] and _beats_guessing(accuracy, classes) and before > limits["max_loss"]
    if is_scorable:
        judgement.judged_by, scored = "labels", describe_pictures(accuracy, accuracy["scored"])
        judgement.sentences.append(f"Top-1 {after:.2f} against {before:.2f} in float on {scored}.")
        ends, estimate = accuracy["intervals"]["loss"], accuracy["estimated_loss"]
        loss = Loss("Top-1", accuracy["loss"], ends, accuracy["scored"], ESTIMATE, estimate)
        judge_loss(judgement, loss, "max_loss", limits["max_loss"])
        judge_classes(judgement, accuracy["collapsed"], "top-1", limits["max_loss"], "pictures")
    elif accuracy["labelled"]:
        judgement.sentences.append(
            f"The float model itself has a top-1 of {before:.2f} on {describe_pictures(accuracy, accuracy['scored'])}, "
            f"which is too little for a max_loss of {limits['max_loss']:g} to judge by."
        )
    is_partial = accuracy["scored"] < _LEAST_LABELLED * accuracy["pictures"]
    if not is_scorable or is_partial or is_largely_mismatched(accuracy):
        judge_agreement(judgement, accuracy, limits, "" if accuracy["labelled"] else " without labels")
        judge_estimate(judgement, accuracy, limits, "top-1")
        allowed = 100 - limits["min_agreement"]
        judge_classes(judgement, accuracy["collapsed_in_agreement"], "agreement", allowed, "pictures")
    if accuracy["shipped_constant"]:
        judgement.add("scores", False, f"The shipped file gives the same scores for all {pictures}.")
    return judgement


def _beats_guessing(accuracy: ClassifierAccuracy, classes: int) -> bool:
    """A model that guesses loses nothing by being broken. One that is always right passes, however few the pictures."""
    chance, top1 = 1 / classes, accuracy["float"]["top1"] / 100
    return top1 == 1 or top1 > chance + 2 * math.sqrt(chance * (1 - chance) / accuracy["scored"])


def _label_trouble(accuracy: ClassifierAccuracy, labels: Sequence[str]) -> Iterator[str]:
    """Say where the folders and the model seem not to match, whatever the verdict."""
    folders, classes = (
        shortened([f"'{name}'" for name in each], 4) for each in (accuracy["unmatched_folders"], labels)
    )
    if folders and not accuracy["labelled"]:
        yield (
            f"The pictures' folders ({folders}) are not the model's classes ({classes}), so top-1 was not measured. "
            f"If they are meant to be: {_RENAME[0].lower()}{_RENAME[1:]}"
        )
    elif folders:
        count = accuracy["pictures"] - accuracy["scored"]
        yield f"The model has no class for the folders {folders}, so top-1 leaves out {count} pictures. {_RENAME}"
    elif accuracy["paired_by"] == "order":
        yield (
            f"The folders' names are not the model's classes ({classes}), so they are paired in sorted order, as "
            f"PyTorch's ImageFolder does. If that is wrong: {_RENAME[0].lower()}{_RENAME[1:]}"
        )
    if accuracy["labelled"] and (accuracy["mismatches"] or not _beats_guessing(accuracy, len(labels))):
        pairs = [f"'{each['label']}' for '{each['found_as']}'" for each in accuracy["mismatches"]]
        found = f"takes {shortened(pairs, 5)}" if pairs else "does no better on them than a guess could"
        yield (
            f"The folders and the model seem not to match: the float model {found}. Check the order of the model's "
            "`names`, and its `input` (mean, std and color)."
        )
    elif not accuracy["labelled"] and accuracy["float_classes"] == 1 and accuracy["pictures"] >= _FEWEST_FOR_VARIETY:
        yield (
            f"The float model takes every picture for '{accuracy['classes'][0]['label']}', so agreement shows little. "
            "Use pictures of all its classes, and check its `input` (mean, std and color)."
        )
