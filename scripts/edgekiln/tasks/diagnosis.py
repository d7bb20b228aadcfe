"""The causes of a failed accuracy gate that any task may have, each with the step to take."""

from collections.abc import Iterator, Sequence

from edgekiln.datasets.appearance import measure_appearance, unused_depth
from edgekiln.datasets.dataset import FEW_FOR_CALIBRATION, Dataset
from edgekiln.records.export import LayerRecord
from edgekiln.records.verdict import Comparison
from edgekiln.tasks.bootstrap import FEWEST_PICTURES
from edgekiln.tasks.judgement import Judgement
from edgekiln.tasks.task import Circumstances

DOMINANT = 0.5  # the share of a loss that makes something its cause
# How many times less of something one set must have than the other, to be unlike it.
_UNLIKE_LIGHT, UNLIKE_CONTENT = 1.6, 3.0
RECALIBRATE = "Calibrate on pictures from the device's own camera, in the light and the scenes that it will see."
BROKEN_WEIGHTS = "The weights are probably damaged or untrained: copy them again, or use another checkpoint."

_WORST_LAYERS = 3
_NEAR_BLACK, _BLANK = 24, 4  # brightness and contrast, of 255


def common_causes(
    judgement: Judgement, accuracy: Comparison, measure: str, layers: Sequence[LayerRecord], build: Circumstances
) -> list[str]:
    """Return the likely causes of a failure, if there is one. `measure` is what the loss is in."""
    if "float model" in judgement.failed:
        return [blank_pictures(build.evaluation) or BROKEN_WEIGHTS]
    if set(judgement.failed) <= {"limit"}:
        return []
    replaced = blame_replacement(accuracy.get("replacement_loss", 0), accuracy["loss"], measure)
    return [*unlike_calibration(build), *replaced] or chance_or_rounding(judgement, accuracy, layers, build)


def blank_pictures(pictures: Dataset | None) -> str | None:
    if not pictures:
        return None
    if depth := unused_depth(pictures):
        return depth
    look = measure_appearance(pictures)
    if look.brightness >= _NEAR_BLACK and look.contrast >= _BLANK:
        return None
    return (
        f"The gate's pictures are {'near black' if look.brightness < _NEAR_BLACK else 'blank'} (brightness "
        f"{look.brightness:.0f} and contrast {look.contrast:.0f}, of 255). Use pictures that show the model's "
        "objects, for calibration too."
    )


def unlike_calibration(build: Circumstances) -> Iterator[str]:
    if not (build.calibration and build.evaluation):
        return
    if depth := unused_depth(build.calibration):
        yield f"The calibration pictures are read wrongly. {depth}"
    elif difference := _difference(build.calibration, build.evaluation):
        yield f"The calibration pictures {difference}. {RECALIBRATE}"


def _difference(calibration: Dataset, evaluation: Dataset) -> str | None:
    ours, theirs = measure_appearance(calibration), measure_appearance(evaluation)
    for name, factor, less, more in (
        ("brightness", _UNLIKE_LIGHT, "are darker", "are brighter"),
        ("contrast", _UNLIKE_LIGHT, "have less contrast", None),
        ("colour", UNLIKE_CONTENT, "have less colour", None),
        ("detail", UNLIKE_CONTENT, "have less detail", None),
    ):
        first, second = getattr(ours, name), getattr(theirs, name)
        if word := less if first * factor < second else more if second * factor < first else None:
            return f"{word} than the evaluation's: their mean {name} is {first:.1f} against {second:.1f}, of 255"
    return None


def blame_replacement(lost: float, total: float, measure: str) -> Iterator[str]:
    if total > 0 and lost > DOMINANT * total:
        yield (
            f"The replaced activations cost {lost:.2f} of the {total:.2f} points of {measure}, before any rounding. "
            "Raise the target's `tuning`, or train the model with activation=leaky."
        )


def chance_or_rounding(
    judgement: Judgement, accuracy: Comparison, layers: Sequence[LayerRecord], build: Circumstances
) -> list[str]:
    """Return the causes that are left where nothing else explains a failure."""
    is_doubtful = judgement.doubtful == judgement.failed
    causes = [] if is_doubtful else list(_number_format(layers, build))
    if is_doubtful or accuracy["pictures"] < FEWEST_PICTURES:
        causes.append(
            f"This may be chance: {accuracy['pictures']} pictures cannot tell this file from one within the limit. "
            "Give `evaluation` more pictures."
        )
    return causes


def _number_format(layers: Sequence[LayerRecord], build: Circumstances) -> Iterator[str]:
    if build.precision == "fp16":
        yield "fp16 rounds this model's values too coarsely, or they overflow it. Set `precision: fp32`."
    elif build.precision == "fp32":
        yield "An fp32 file should match the model, so this is a fault in edgekiln. Please report it, with the model."
    elif build.calibration and (count := len(build.calibration.samples)) < FEW_FOR_CALIBRATION:
        yield f"Calibration had only {count} pictures. Give it 100."
    worst = sorted(layers, key=lambda layer: -layer["share"])[:_WORST_LAYERS]
    named = [f"{layer['name']} ({layer['where']})" for layer in worst]
    if worst and worst[0]["share"] > DOMINANT:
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
