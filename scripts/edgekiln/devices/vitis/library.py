"""Which class of Vitis AI Library feeds and decodes a model rightly, or why none does."""

from enum import Enum, auto

from edgekiln.devices.vitis.dpu import Dpu
from edgekiln.runtime.tasks.classification import class_head
from edgekiln.runtime.tasks.detection.anchor import AnchorHead, anchor_heads
from edgekiln.runtime.tasks.spec import Spec

_DARKNET_PAD, ULTRALYTICS_PAD = 128, 114  # the greys around the library's two letterboxes
_CROP_SIZE = 224  # its crop is cut from a picture whose shorter side is 256, as in ImageNet's usual evaluation
_SHIFTED_CLASSES = 1001  # it takes the first of so many for a background, and lowers every index by one
_GREY = "Vitis AI Library feeds a {} colour pictures, and this model takes grey ones."
_NO_DECODER = {
    "dfl": "Vitis AI Library has no decoder for this model's heads before release 3.5, which has no image for this "
    "board. That one needs 80 classes, and each head in one tensor.",
    "yolox": "Vitis AI Library's YOLOvX class feeds BGR and needs each head in one tensor. This xmodel takes RGB, and "
    "keeps boxes and scores apart for their accuracy.",
    "tensor": "Vitis AI Library has a class for each kind of model that it knows, and this model is none of them.",
}


class Decoding(Enum):
    YOLOV3 = auto()
    YOLOV5 = auto()  # the YOLOv3 class with a `type`, from Vitis AI 3.0 on
    OFA_YOLO = auto()  # the same decoding in Vitis AI 2.5, always behind Ultralytics' letterbox
    CLASSIFICATION = auto()

    @property
    def class_name(self) -> str:
        return {Decoding.OFA_YOLO: "OFAYOLO", Decoding.CLASSIFICATION: "Classification"}.get(self, "YOLOv3")


def choose_decoding(spec: Spec, dpu: Dpu) -> Decoding | str:
    """Return the decoding, or the reason why there is none. The DPU tells the oldest release that a board can have."""
    if reason := _NO_DECODER.get(spec.heads[0].kind):
        return reason
    if spec.task == "classify":
        return _classifier_fault(spec, dpu) or Decoding.CLASSIFICATION
    if not all(isinstance(head, AnchorHead) for head in spec.heads):
        return f"edgekiln knows no class of Vitis AI Library that decodes a {spec.heads[0].kind} head."
    return _anchor_fault(spec) or _anchor_decoding(spec, dpu)


def library_can_decode(spec: Spec, dpu: Dpu) -> str | None:
    """Return None if the library can run this model, and else the reason why not."""
    chosen = choose_decoding(spec, dpu)
    return chosen if isinstance(chosen, str) else None


def _classifier_fault(spec: Spec, dpu: Dpu) -> str | None:
    if dpu.isa == 0:
        return "edgekiln writes one for a classifier only from Vitis AI 2.5 on, and this DPU is older."
    if spec.channels != 3:
        return _GREY.format("classifier")
    if not class_head(spec).softmax:
        return "Vitis AI Library applies a softmax to a classifier's output, and this model's scores need none."
    if len(spec.labels) == _SHIFTED_CLASSES:
        return "Vitis AI Library lowers each class's index by one if there are 1,001 classes."
    is_usual_crop = spec.fit == "center-crop" and spec.width == spec.height == _CROP_SIZE
    return None if spec.fit == "stretch" or is_usual_crop else _other_fit(spec)


def _anchor_fault(spec: Spec) -> str | None:
    heads = anchor_heads(spec)
    if other := next((head.kind for head in heads if head.kind != "yolo"), None):
        return f"Vitis AI Library decodes only [yolo] heads, and this model has a {other} head."
    if len({len(head.anchors) for head in heads}) > 1:
        counts = ", ".join(str(len(head.anchors)) for head in heads)
        return f"Vitis AI Library needs the same number of anchors in every head, and this model has {counts}."
    if spec.channels != 3:
        return _GREY.format("detector")
    if spec.nms_kind == "none":
        return "Vitis AI Library would suppress boxes that this model keeps."
    return None


def _anchor_decoding(spec: Spec, dpu: Dpu) -> Decoding | str:
    heads = anchor_heads(spec)
    fits_as_darknet = spec.fit == "stretch" or (spec.fit == "letterbox" and spec.pad == _DARKNET_PAD)
    fits_as_ultralytics = spec.fit == "letterbox" and spec.pad == ULTRALYTICS_PAD
    if not any(head.new_coords or head.logistic for head in heads):
        return Decoding.YOLOV3 if fits_as_darknet else _other_fit(spec)
    if not all(head.new_coords and head.logistic and head.scale_x_y == 2 for head in heads):
        return "Vitis AI Library decodes new_coords=1 only with a logistic convolution and scale_x_y=2 in every head."
    if not (fits_as_darknet or fits_as_ultralytics):
        return _other_fit(spec)
    if dpu.argmax:  # which came with Vitis AI 3.0
        return Decoding.YOLOV5
    if dpu.isa == 1 and fits_as_ultralytics:
        return Decoding.OFA_YOLO
    return "Vitis AI Library decodes this model's new_coords=1 heads only from release 3.0 on (`overlay: vitis-3.0`)."


def _other_fit(spec: Spec) -> str:
    grey = f" on grey {spec.pad}" if spec.fit.startswith("letterbox") else ""
    return (
        f"Vitis AI Library would not fit a picture as this model expects: {spec.fit}{grey}, at "
        f"{spec.width}x{spec.height}."
    )
