"""The prototxt from which Vitis AI Library's YOLOv3 class feeds and decodes a model."""

from collections.abc import Sequence
from typing import NamedTuple

from google.protobuf import text_format

from edgekiln.devices.vitis.fix_writer import ACTIVATION_SUFFIX
from edgekiln.runtime.backends.vitis.protos import declare
from edgekiln.runtime.backends.vitis.xmodel_check import match_outputs
from edgekiln.runtime.tasks.detection.anchor import anchor_heads
from edgekiln.runtime.tasks.detection.decode import SCORE_THRESHOLD
from edgekiln.runtime.tasks.spec import Spec

# The library truncates and does not saturate, so with 1/255 a white pixel would wrap round to -128.
INPUT_SCALE = 1 / 256

# From dpu_model_param.proto: only fields that every release from 2.0 on has, since an unknown one is an error.
_MESSAGES = {
    "ModelList": {1: "repeated Model model"},
    "Model": {1: "string name", 2: "repeated Kernel kernel", 3: "ModelType model_type", 5: "Yolo yolo_v3_param"},
    "Kernel": {1: "string name", 2: "repeated float mean", 3: "repeated float scale"},
    "Yolo": {
        1: "int32 num_classes",
        2: "int32 anchorCnt",
        3: "float conf_threshold",
        4: "float nms_threshold",
        5: "repeated float biases",
        6: "bool test_mAP",
        7: "repeated string layer_name",
    },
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


def make_prototxt(name: str, spec: Spec, layers: Sequence[str]) -> Prototxt:
    """`layers` has a layer name for each head of the spec, in the heads' order."""
    models = declare(_MESSAGES, {"ModelType": {3: "YOLOv3"}})["ModelList"]()
    model = models.model.add(name=name, model_type="YOLOv3")
    model.kernel.add(name=name, mean=[0] * 3, scale=[INPUT_SCALE] * 3)
    yolo = model.yolo_v3_param
    yolo.num_classes = len(spec.labels)
    yolo.anchorCnt = len(anchor_heads(spec)[0].anchors)
    yolo.conf_threshold, yolo.nms_threshold = SCORE_THRESHOLD, spec.nms_threshold
    # The library gives the first biases to the last layer name.
    yolo.biases.extend(side for head in anchor_heads(spec) for anchor in head.anchors for side in anchor)
    yolo.layer_name.extend(reversed(layers))
    # Despite its name, this chooses Darknet's letterbox. With is_tf, the library's other one would fill with black.
    yolo.test_mAP = spec.letterbox
    return Prototxt(text_format.MessageToString(models), text_format.MessageToString(model))
