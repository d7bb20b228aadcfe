"""Tells the causes of a failed accuracy gate apart, and gives the step to take for each."""

from collections.abc import Callable, Iterator, Sequence

from edgekiln.datasets.appearance import measure_appearance, spread_out, unused_depth
from edgekiln.datasets.dataset import FEW_FOR_CALIBRATION, Dataset
from edgekiln.records.export import LayerRecord
from edgekiln.records.verdict import Accuracy
from edgekiln.tasks.detection.accuracy import Detections
from edgekiln.tasks.detection.bootstrap import FEWEST_PICTURES
from edgekiln.tasks.detection.judgement import Judgement
from edgekiln.tasks.detection.score import as_truth
from edgekiln.tasks.task import Circumstances
from edgekiln.text import shortened

_WORST_LAYERS = 3
_DOMINANT = 0.5  # the share of a loss that makes something its cause
_NEAR_BLACK, _BLANK = 24, 4  # brightness and contrast, of 255
_LOW_AP50 = 5.0
# How many times less of something one set must have than the other, to be unlike it.
_UNLIKE_LIGHT, _UNLIKE_CONTENT = 1.6, 3.0
_RECALIBRATE = "Calibrate on pictures from the device's own camera, in the light and the scenes that it will see."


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
    causes = [*_unlike_calibration(build), *_replacement(judgement, accuracy), *_best_class_only(accuracy, build)]
    if causes:
        return causes
    is_doubtful = judgement.doubtful == judgement.failed
    if is_doubtful or accuracy["pictures"] < FEWEST_PICTURES:
        causes.append(
            f"This may be chance: {accuracy['pictures']} pictures cannot tell this file from one within the limit. "
            "Give `evaluation` more pictures."
        )
    return causes if is_doubtful else [*_number_format(layers, build), *causes]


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
    if pictures:
        if depth := unused_depth(pictures):
            return depth
        look = measure_appearance(pictures)
        if look.brightness < _NEAR_BLACK or look.contrast < _BLANK:
            return (
                f"The gate's pictures are {'near black' if look.brightness < _NEAR_BLACK else 'blank'} (brightness "
                f"{look.brightness:.0f} and contrast {look.contrast:.0f}, of 255). Use pictures that show the model's "
                "objects, for calibration too."
            )
    broken = "The weights are probably damaged or untrained: copy them again, or use another checkpoint."
    if accuracy["constant"] or (accuracy["labelled"] and accuracy["classes"]):
        return broken
    return f"Use pictures that show the model's objects. If these do: {broken[0].lower()}{broken[1:]}"


def _unlike_calibration(build: Circumstances) -> Iterator[str]:
    if not (build.calibration and build.evaluation):
        return
    if depth := unused_depth(build.calibration):
        yield f"The calibration pictures are read wrongly. {depth}"
    elif difference := _difference(build.calibration, build.evaluation, build.run_float):
        yield f"The calibration pictures {difference}. {_RECALIBRATE}"


def _difference(
    calibration: Dataset, evaluation: Dataset, detect: Callable[[Dataset], Detections] | None
) -> str | None:
    ours, theirs = measure_appearance(calibration), measure_appearance(evaluation)
    for name, factor, less, more in (
        ("brightness", _UNLIKE_LIGHT, "are darker", "are brighter"),
        ("contrast", _UNLIKE_LIGHT, "have less contrast", None),
        ("colour", _UNLIKE_CONTENT, "have less colour", None),
        ("detail", _UNLIKE_CONTENT, "have less detail", None),
    ):
        first, second = getattr(ours, name), getattr(theirs, name)
        if word := less if first * factor < second else more if second * factor < first else None:
            return f"{word} than the evaluation's: their mean {name} is {first:.1f} against {second:.1f}, of 255"
    if detect:
        few = [spread_out(each) for each in (calibration, evaluation)]
        first, second = (sum(map(len, as_truth(detect(each)))) / len(each.samples) for each in few)
        if first * _UNLIKE_CONTENT < second:
            return (
                f"show other content than the evaluation's: the float model finds {first:.1f} objects a picture in "
                f"them, against {second:.1f}"
            )
    return None


def _replacement(judgement: Judgement, accuracy: Accuracy) -> Iterator[str]:
    if "replaced" not in accuracy:
        return
    before, between = accuracy["float"], accuracy["replaced"]
    lost, total, measure = before["ap50"] - between["ap50"], accuracy["loss"], "AP50"
    if judgement.failed == ["AP50:95"]:
        lost, total, measure = before["ap"] - between["ap"], accuracy["ap_loss"], "AP50:95"
    if total > 0 and lost > _DOMINANT * total:
        yield (
            f"The replaced activations cost {lost:.2f} of the {total:.2f} points of "
            f"{measure if accuracy['labelled'] else 'agreement'}, before any rounding. Raise the target's `tuning`, or "
            "train the model with activation=leaky."
        )


def _best_class_only(accuracy: Accuracy, build: Circumstances) -> Iterator[str]:
    lost = accuracy.get("best_class_loss")
    if lost is not None and (build.precision == "fp32" or lost > _DOMINANT * accuracy["loss"] > 0):
        yield "`outputs: boxes` drops every class of a box but the best. Use `outputs: heads`, or loosen the limit."


def _number_format(layers: Sequence[LayerRecord], build: Circumstances) -> Iterator[str]:
    if build.precision == "fp16":
        yield "fp16 rounds this model's values too coarsely, or they overflow it. Set `precision: fp32`."
    elif build.precision == "fp32":
        yield "An fp32 file should match the model, so this is a fault in edgekiln. Please report it, with the model."
    elif build.calibration and (count := len(build.calibration.samples)) < FEW_FOR_CALIBRATION:
        yield f"Calibration had only {count} pictures. Give it 100."
    worst = sorted(layers, key=lambda layer: -layer["share"])[:_WORST_LAYERS]
    named = [f"{layer['name']} ({layer['where']})" for layer in worst]
    if worst and worst[0]["share"] > _DOMINANT:
        yield (
            f"One layer, {named[0]}, causes {worst[0]['share']:.0%} of the quantization error. Give it batch-norm or "
            "more filters and train again, or use fp16 on a device that has it."
        )
    elif build.precision == "int8":
        culprits = f" The layers that lose the most are {', '.join(named)}." if worst else ""
        yield (
            f"The loss is from INT8 rounding.{culprits} Calibrate on more varied pictures, use fp16 on a device that "
            "has it, or loosen the limit."
        )
