"""Tells the causes of a detector's failed accuracy gate apart, and gives the step to take for each."""

from collections.abc import Iterator, Sequence

from edgekiln.datasets.appearance import spread_out
from edgekiln.datasets.dataset import Dataset
from edgekiln.records.export import LayerRecord
from edgekiln.records.verdict import Accuracy
from edgekiln.tasks.detection.score import as_truth
from edgekiln.tasks.diagnosis import (
    BROKEN_WEIGHTS,
    DOMINANT,
    RECALIBRATE,
    UNLIKE_CONTENT,
    blame_replacement,
    blank_pictures,
    chance_or_rounding,
    unlike_calibration,
)
from edgekiln.tasks.judgement import Judgement
from edgekiln.tasks.task import Circumstances
from edgekiln.text import shortened

_LOW_AP50 = 5.0


def diagnose(
    judgement: Judgement, accuracy: Accuracy, layers: Sequence[LayerRecord], build: Circumstances
) -> list[str]:
    """Return the likely causes of a failure. Layers are blamed only where nothing else explains it."""
    if "float model" in judgement.failed:
        return [_why_nothing_is_found(accuracy, build.evaluation)]
    if judgement.failed == ["floor"]:
        return [
            f"The float model has an AP50 of {accuracy['float']['ap50']:.2f}, and the shipped file is close to it. "
            "Check that these are the right weights, or lower `min_ap50`."
        ]
    unlike = list(unlike_calibration(build)) or _other_content(build)
    causes = [*unlike, *_replacement(judgement, accuracy), *_best_class_only(accuracy, build)]
    return causes or chance_or_rounding(judgement, accuracy, layers, build)


def label_trouble(judgement: Judgement, accuracy: Accuracy) -> str | None:
    """Return a message if the labels and the model seem not to match, whatever the verdict."""
    if accuracy["mismatches"]:
        pairs = [
            f"'{each['label']}' as '{each['found_as']}' ({each['objects']} objects)" for each in accuracy["mismatches"]
        ]
        return (
            f"The labels and the model seem not to match: the model finds the labels' {shortened(pairs, 5)}. "
            "Number the labels' classes as the model does, or correct the model's `names`."
        )
    if accuracy["labelled"] and judgement.judged_by == "agreement" and accuracy["float"]["ap50"] < _LOW_AP50:
        classes = shortened([f"'{row['label']}'" for row in accuracy["classes"]], 5)
        found = f"the model finds almost none of the objects that were paired with its {classes}"
        return (
            f"The labels and the model seem not to match: {found if classes else 'the labels hold no objects'}. "
            "Check that the labels and the weights are the right ones. `min_ap50` would make this a failure."
        )
    return None


def _why_nothing_is_found(accuracy: Accuracy, pictures: Dataset | None) -> str:
    if blank := blank_pictures(pictures):
        return blank
    if accuracy["constant"] or (accuracy["labelled"] and accuracy["classes"]):
        return BROKEN_WEIGHTS
    return f"Use pictures that show the model's objects. If these do: {BROKEN_WEIGHTS[0].lower()}{BROKEN_WEIGHTS[1:]}"


def _other_content(build: Circumstances) -> Iterator[str]:
    if build.calibration and build.evaluation and build.run_float:
        few = [spread_out(each) for each in (build.calibration, build.evaluation)]
        first, second = (sum(map(len, as_truth(build.run_float(each)))) / len(each.samples) for each in few)
        if first * UNLIKE_CONTENT < second:
            yield (
                "The calibration pictures show other content than the evaluation's: the float model finds "
                f"{first:.1f} objects a picture in them, against {second:.1f}. {RECALIBRATE}"
            )


def _replacement(judgement: Judgement, accuracy: Accuracy) -> Iterator[str]:
    if "replaced" not in accuracy:
        return
    before, between = accuracy["float"], accuracy["replaced"]
    lost, total, measure = before["ap50"] - between["ap50"], accuracy["loss"], "AP50"
    if judgement.failed == ["AP50:95"]:
        lost, total, measure = before["ap"] - between["ap"], accuracy["ap_loss"], "AP50:95"
    yield from blame_replacement(lost, total, measure if accuracy["labelled"] else "agreement")


def _best_class_only(accuracy: Accuracy, build: Circumstances) -> Iterator[str]:
    lost = accuracy.get("best_class_loss")
    if lost is not None and (build.precision == "fp32" or lost > DOMINANT * accuracy["loss"] > 0):
        yield "`outputs: boxes` drops every class of a box but the best. Use `outputs: heads`, or loosen the limit."
