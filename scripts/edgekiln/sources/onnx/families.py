"""What each family of models is trained and run with. No file states it."""

from dataclasses import dataclass, field
from typing import Any

import onnx_ir as ir

from edgekiln.errors import KilnError
from edgekiln.runtime.tasks.detection.anchor_free import DistanceHead, YoloxHead
from edgekiln.sources.onnx.heads import Detector
from edgekiln.sources.onnx.plan import InputSettings
from edgekiln.sources.onnx.port import Normalization, Port
from edgekiln.sources.onnx.values import dims, operand

_LETTERBOX_GREY = 114
_MOST_BOXES = 300


@dataclass(frozen=True)
class Family:
    name: str
    input: InputSettings = InputSettings()  # noqa: RUF009
    decoding: dict[str, Any] = field(
        default_factory=dict
    )  # fields of the spec. Each overlap is its makers' for scoring


_LETTERBOX = InputSettings(resize="letterbox")
_CAPPED = {"max_boxes": _MOST_BOXES, "clip": True}
YOLOV5 = Family("anchor heads, as in YOLOv5 and v7", _LETTERBOX, {"nms_threshold": 0.6, **_CAPPED})
YOLOV8 = Family("DFL heads, as in YOLOv8, v9, v10 and 11", _LETTERBOX, {"nms_threshold": 0.7, **_CAPPED})
YOLO26 = Family("heads that give distances, as in YOLO26", _LETTERBOX, YOLOV8.decoding)
YOLOX = Family(
    "YOLOX heads",
    InputSettings("bgr", std=[1], resize="letterbox-top-left"),
    {"nms_threshold": 0.65, "best_class": True, **_CAPPED},
)
DARKNET = Family("anchor heads, as in YOLOv3 and v4")
CLASSIFIER = Family("a classifier", InputSettings(resize="center-crop"))
ULTRALYTICS = Family("another Ultralytics model", _LETTERBOX)
UNKNOWN = Family("an unknown model")


def family_of(detector: Detector) -> Family:
    head = detector.heads[0]
    if isinstance(head, DistanceHead):
        return YOLOV8 if head.bins > 1 else YOLO26
    return YOLOX if isinstance(head, YoloxHead) else YOLOV5 if head.new_coords else DARKNET


def own_selection(detector: Detector, tail: list[ir.Node], outputs: list[ir.Value]) -> dict[str, Any]:
    """Return the spec's fields for a tail that chooses among the boxes itself, by NMS or end to end."""
    fields: dict[str, Any] = {"best_class": True} if detector.best_class else {}
    by_type = {node.op_type: node for node in tail}
    shape = dims(outputs[0])
    if detector.layout.fields != "best" and "NonMaxSuppression" not in by_type:
        return fields
    if nms := by_type.get("NonMaxSuppression"):
        most, overlap, floor = (operand(nms, index) for index in (2, 3, 4))
        floors = [floor, *(operand(node, 1) for node in tail if node.op_type == "Greater")]
        fields["min_score"] = max((_decimal(each) for each in floors if each is not None and each.size == 1), default=0)
        fields["nms_threshold"] = 0.0 if overlap is None else _decimal(overlap)
        fields |= {"max_boxes": shape[-2]} if shape else {"max_boxes": int(most.item())} if most is not None else {}
    elif "TopK" in by_type and shape:
        fields |= {"nms_kind": "none", "max_boxes": shape[-2]}
    return fields


def fitting(family: Family, given: InputSettings) -> dict[str, Any]:
    """Return the spec's fields that say how a picture is fitted to the input."""
    resize = given.resize or family.input.resize or "stretch"
    if resize.startswith("letterbox"):
        return {"resize": resize, "letterbox": True, "pad": _LETTERBOX_GREY}
    return {} if resize == "stretch" else {"resize": resize}


def normalization(family: Family, given: InputSettings, port: Port, name: str) -> Normalization:
    color = given.color or (family.input.color or "rgb" if port.channels == 3 else "gray")
    if (color == "gray") != (port.channels == 1):
        raise KilnError(
            f"{name} takes {port.channels}-channel pictures, so `input.color` cannot be {color}. Remove it."
        )
    is_bytes = port.dtype == "uint8"
    mean, std = list(given.mean or [0.0]), list(given.std or ([1.0] if is_bytes else family.input.std or [255.0]))
    for key, values in (("mean", mean), ("std", std)):
        if len(values) not in (1, port.channels):
            raise KilnError(
                f"{name} takes {port.channels}-channel pictures, and `input.{key}` has {len(values)} numbers. "
                "Give one number, or one a channel."
            )
    if is_bytes and (any(mean) or set(std) != {1}):
        raise KilnError(
            f"{name} takes pixels as bytes, and normalizes them itself. Remove `input.mean` and `input.std`."
        )
    if 0 < max(mean) < 1 and max(std) < 1:
        raise KilnError(
            f"{name}: `input.mean` and `input.std` are {mean} and {std}, as for values from 0 to 1, but they apply to "
            f"pixels from 0 to 255. Give {[round(255 * each, 3) for each in mean]} and "
            f"{[round(255 * each, 3) for each in std]}."
        )
    return Normalization(
        color, *([float(each) for each in values] * (port.channels // len(values)) for values in (mean, std))
    )


def _decimal(value: Any) -> float:
    return float(f"{value.item():.6g}")
