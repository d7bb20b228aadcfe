"""The prototxt from which Vitis AI Library feeds and decodes a model."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from google.protobuf import text_format

from edgekiln.devices.vitis.fix_writer import ACTIVATION_SUFFIX
from edgekiln.devices.vitis.library import ULTRALYTICS_PAD, Decoding
from edgekiln.runtime.backends.vitis.protos import declare
from edgekiln.runtime.backends.vitis.xmodel_check import match_outputs
from edgekiln.runtime.tasks.detection.anchor import anchor_heads
from edgekiln.runtime.tasks.detection.decode import SCORE_THRESHOLD
from edgekiln.runtime.tasks.spec import Spec

# The library truncates and does not saturate, so with 1/255 a white pixel would wrap round to -128.
INPUT_SCALE = 1 / 256
_TOP_K = 5
_MOST_CANDIDATES = 30_000  # that go into the suppression, as in YOLOv5's own code

# From dpu_model_param.proto. A field that the board's release lacks is an error there, so `library` minds the release.
_MESSAGES = {
    "ModelList": {1: "repeated Model model"},
    "Model": {
        1: "string name",
        2: "repeated Kernel kernel",
        3: "ModelType model_type",
        5: "Yolo yolo_v3_param",
        7: "Classification classification_param",
        16: "bool is_tf",
        29: "YoloV5 yolo_v5_param",
    },
    "Kernel": {1: "string name", 2: "repeated float mean", 3: "repeated float scale"},
    "Yolo": {
        1: "int32 num_classes",
        2: "int32 anchorCnt",
        3: "float conf_threshold",
        4: "float nms_threshold",
        5: "repeated float biases",
        6: "bool test_mAP",
        7: "repeated string layer_name",
        8: "YoloType type",
    },
    "YoloV5": {1: "Yolo yolo_param", 2: "repeated float stride", 3: "float max_boxes_num", 4: "float max_nms_num"},
    "Classification": {1: "int32 top_k", 3: "PreprocessType preprocess_type"},
}
_ENUMS = {
    "ModelType": {3: "YOLOv3", 4: "CLASSIFICATION", 35: "YOLOv5"},
    "YoloType": {2: "YOLOV5"},
    "PreprocessType": {2: "VGG_PREPROCESS", 9: "RGB_PREPROCESS"},
}


class Prototxt(NamedTuple):
    wrapped: str  # in `model { }`, for loading by name
    bare: str  # for programs that parse one DpuModelParam themselves


def layer_names(outputs: Sequence[str]) -> list[str]:
    """For each output node of the graph, a part of its name that no other output has.

    The compiler may add to a name, or drop the `/aquant` of its FixNeuron, so that is left off where it can be.
    """
    stems = [name.removesuffix(ACTIVATION_SUFFIX) for name in outputs]
    names = [stem if sum(stem in other for other in outputs) == 1 else f"{stem}/" for stem in stems]
    match_outputs(names, outputs, "The quantized graph")
    return names


def make_prototxt(
    name: str, spec: Spec, layers: Sequence[str], decoding: Decoding = Decoding.YOLOV3, strides: Sequence[float] = ()
) -> Prototxt:
    """`layers` has a layer name for each head of the spec, in the heads' order. Only OFAYOLO needs their `strides`."""
    kernel = {"name": name, "mean": [0] * 3, "scale": [INPUT_SCALE] * 3}
    model = {"name": name, "kernel": [kernel], **_decoder_fields(spec, layers, decoding, strides)}
    models = declare(_MESSAGES, _ENUMS)["ModelList"](model=[model])
    return Prototxt(text_format.MessageToString(models), text_format.MessageToString(models.model[0]))


def _decoder_fields(spec: Spec, layers: Sequence[str], decoding: Decoding, strides: Sequence[float]) -> dict[str, Any]:
    if decoding is Decoding.CLASSIFICATION:
        fit = "RGB_PREPROCESS" if spec.fit == "stretch" else "VGG_PREPROCESS"
        settings = {"top_k": min(_TOP_K, len(spec.labels)), "preprocess_type": fit}
        return {"model_type": "CLASSIFICATION", "classification_param": settings}
    yolo = _yolo_fields(spec, layers)
    if decoding is Decoding.OFA_YOLO:
        limits = {"max_boxes_num": _MOST_CANDIDATES, "max_nms_num": spec.max_boxes or _MOST_CANDIDATES}
        return {"model_type": "YOLOv5", "yolo_v5_param": {"yolo_param": yolo, "stride": strides, **limits}}
    # Despite its name, test_mAP chooses a letterbox: Darknet's, or with is_tf and a type the one of grey 114.
    yolo["test_mAP"] = spec.fit == "letterbox"
    if decoding is Decoding.YOLOV3:
        return {"model_type": "YOLOv3", "yolo_v3_param": yolo}
    is_tf = yolo["test_mAP"] and spec.pad == ULTRALYTICS_PAD
    return {"model_type": "YOLOv3", "yolo_v3_param": yolo | {"type": "YOLOV5"}, "is_tf": is_tf}


def _yolo_fields(spec: Spec, layers: Sequence[str]) -> dict[str, Any]:
    heads = anchor_heads(spec)
    return {
        "num_classes": len(spec.labels),
        "anchorCnt": len(heads[0].anchors),
        "conf_threshold": max(SCORE_THRESHOLD, spec.min_score),
        "nms_threshold": spec.nms_threshold,
        "biases": [side for head in heads for anchor in head.anchors for side in anchor],
        "layer_name": list(reversed(layers)),  # the library gives the first biases and stride to the last name
    }
