"""A shipped file's detections beside the float model's, as the figures that the gate judges."""

from collections.abc import Mapping, Sequence
from typing import Any

from edgekiln.evaluate.datasets import Dataset
from edgekiln.evaluate.score import as_truth, score
from edgekiln.runtime.decode import Detection

Detections = Sequence[Sequence[Detection]]


def compare(dataset: Dataset, labels: Sequence[str], found: Mapping[str, Detections]) -> dict[str, Any]:
    """`found` has `float` and `shipped`, and `replaced` for a float model whose activations were replaced.

    Without labels the float model's confident boxes are the truth, and the loss is in points of agreement.
    """
    confident = as_truth(found["float"])
    truths = dataset.truths(labels) if dataset.labelled else confident
    scores = {name: score(truths, detections) for name, detections in found.items()}
    agreement = score(confident, found["shipped"]) if dataset.labelled else scores["shipped"]
    ap50 = {name: round(each.ap50, 2) for name, each in scores.items()}
    losses = {"loss": ap50["float"] - ap50["shipped"]}
    if "replaced" in found:
        losses |= {
            "replacement_loss": ap50["float"] - ap50["replaced"],
            "int8_loss": ap50["replaced"] - ap50["shipped"],
        }
    return {
        "pictures": len(dataset.samples),
        "labelled": dataset.labelled,
        "agreement": round(agreement.ap50, 2) if any(confident) else None,
        **{name: round(value, 2) + 0.0 for name, value in losses.items()},
        **{name: {"ap50": round(each.ap50, 2), "ap": round(each.ap, 2)} for name, each in scores.items()},
        "classes": [
            {
                "label": labels[class_id],
                "objects": sum(truth.class_id == class_id and not truth.crowd for each in truths for truth in each),
                **{name: round(each.ap50_by_class[class_id], 2) for name, each in scores.items()},
            }
            for class_id in scores["float"].ap50_by_class
        ],
    }


def detections_from_json(data: Mapping[str, Any]) -> dict[str, list[list[Detection]]]:
    return {
        name: [
            [Detection(class_id, confidence, tuple(box)) for class_id, confidence, box in found] for found in pictures
        ]
        for name, pictures in data.items()
    }
