"""A shipped file's detections beside the float model's, as the figures that the gate judges."""

from collections.abc import Mapping, Sequence
from typing import Any

from edgekiln.datasets.dataset import Dataset
from edgekiln.datasets.labels import Truth
from edgekiln.records.verdict import Accuracy, ClassScores, ModelScores
from edgekiln.runtime.tasks.detection.boxes import Detection
from edgekiln.tasks.bootstrap import CERTAINTY, COLLAPSE, interval, measured, resample_weights, rounded
from edgekiln.tasks.detection.bootstrap import Resampled, class_mean, resample
from edgekiln.tasks.detection.confusion import find_mismatches
from edgekiln.tasks.detection.matching import match
from edgekiln.tasks.detection.score import as_truth, score
from edgekiln.tasks.detection.score_error import LOSS_PER_SCORE_ERROR, score_error

Detections = Sequence[Sequence[Detection]]


class _Scored:
    """Several models against one truth, on the same resamples."""

    def __init__(
        self, truths: Sequence[Sequence[Truth]], models: Mapping[str, Detections], ap50_only: bool = False
    ) -> None:
        weights = resample_weights(len(truths))
        self.models: dict[str, Resampled] = {}
        for name, detections in models.items():
            matches = match(truths, detections)
            self.models[name] = resample(matches, weights, ap50_only=ap50_only)
        self.objects = {class_id: int(of_class.objects.sum()) for class_id, of_class in matches.items()}
        self.ap50 = {name: class_mean(scores.ap50) for name, scores in self.models.items()}
        self.ap = {name: class_mean(scores.ap) for name, scores in self.models.items()}

    def overall(self, name: str) -> ModelScores:
        return ModelScores(ap50=measured(self.ap50[name]), ap=measured(self.ap[name]))

    def weighted_ap_loss(self) -> float:
        losses, objects = self.models["float"].ap - self.models["shipped"].ap, list(self.objects.values())
        return measured(objects @ losses / max(sum(objects), 1))

    def classes(self, labels: Sequence[str]) -> list[ClassScores]:
        rows = []
        for index, (class_id, objects) in enumerate(self.objects.items()):
            ap50 = {name: measured(scores.ap50[index]) for name, scores in self.models.items()}
            rows.append(
                ClassScores(label=labels[class_id], objects=objects, float=ap50["float"], shipped=ap50["shipped"])
            )
            if "replaced" in ap50:
                rows[-1]["replaced"] = ap50["replaced"]
        return rows

    def collapsed(self, labels: Sequence[str]) -> list[ClassScores]:
        certainty = (self.models["shipped"].ap50 < COLLAPSE * self.models["float"].ap50).mean(axis=1)
        return [row for row, share in zip(self.classes(labels), certainty, strict=True) if share >= CERTAINTY]


def compare(
    dataset: Dataset, labels: Sequence[str], found: Mapping[str, Detections], outputs: str = "heads"
) -> Accuracy:
    """Score the models in `found`: `float` and `shipped`, and `replaced` if activations were replaced.

    Without labels the float model's confident boxes are the truth, and the loss is in points of agreement.
    """
    confident = as_truth(found["float"])
    truths = dataset.truths(labels) if dataset.labelled else confident
    scored = agreed = _Scored(truths, found)
    if dataset.labelled:
        agreed = _Scored(confident, {name: found[name] for name in ("float", "shipped")}, ap50_only=True)
    before, after, error = (
        scored.overall("float"),
        scored.overall("shipped"),
        score_error(found["float"], found["shipped"]),
    )
    accuracy = Accuracy(
        pictures=len(dataset.samples),
        labelled=dataset.labelled,
        altered=dataset.altered,
        float=before,
        shipped=after,
        loss=rounded(before["ap50"] - after["ap50"]),
        ap_loss=rounded(before["ap"] - after["ap"]),
        weighted_ap_loss=scored.weighted_ap_loss(),
        agreement=measured(agreed.ap50["shipped"]) if any(confident) else None,
        score_error=rounded(error),
        estimated_loss=rounded(LOSS_PER_SCORE_ERROR * error),
        intervals={
            "ap50": interval(scored.ap50["shipped"]),
            "loss": interval(scored.ap50["float"] - scored.ap50["shipped"]),
            "ap_loss": interval(scored.ap["float"] - scored.ap["shipped"]),
            "agreement": interval(agreed.ap50["shipped"]),
        },
        classes=scored.classes(labels),
        collapsed=scored.collapsed(labels) if dataset.labelled else [],
        collapsed_in_agreement=agreed.collapsed(labels),
        mismatches=find_mismatches(truths, confident, labels) if dataset.labelled else [],
        constant=_is_constant(dataset, found["float"]),
    )
    if "replaced" in found:
        accuracy["replaced"] = between = scored.overall("replaced")
        accuracy["replacement_loss"] = rounded(before["ap50"] - between["ap50"])
        accuracy["int8_loss"] = rounded(between["ap50"] - after["ap50"])
        accuracy["intervals"] |= {
            "replacement_loss": interval(scored.ap50["float"] - scored.ap50["replaced"]),
            "int8_loss": interval(scored.ap50["replaced"] - scored.ap50["shipped"]),
        }
    if outputs == "boxes":
        accuracy["best_class_loss"] = rounded(before["ap50"] - score(truths, _best_classes(found["float"])).ap50)
    return accuracy


def _best_classes(detections: Detections) -> Detections:
    """Keep each box under its best class alone. This is after suppression, so it finds most of the cost, not all."""
    return [list({each.box: each for each in reversed(boxes)}.values())[::-1] for boxes in detections]


def _is_constant(dataset: Dataset, original: Detections) -> bool:
    """A network whose weights were zeroed or overwritten gives its biases, whatever it is shown."""
    scores = {tuple(each.score for each in boxes) for boxes in original}
    return len(scores) == 1 and any(scores) and len({sample.sha256 for sample in dataset.samples}) > 1


def _with_area(left: float, top: float, width: float, height: float) -> tuple[float, float, float, float]:
    """A box that is inside out, or clipped to a line, overlaps nothing, so two models that give it would disagree."""
    return left + min(width, 0), top + min(height, 0), abs(width) or 1.0, abs(height) or 1.0


def detections_from_json(data: Mapping[str, Any]) -> dict[str, list[list[Detection]]]:
    return {
        name: [
            [Detection(class_id, confidence, _with_area(*box)) for class_id, confidence, box in found]
            for found in pictures
        ]
        for name, pictures in data.items()
    }
