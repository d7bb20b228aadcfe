"""What the KV260's smartcam application needs, to run a model as one of its AI tasks."""

import colorsys
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from edgekiln.devices.vitis.dpu import Dpu
from edgekiln.devices.vitis.library import Decoding, choose_decoding
from edgekiln.devices.vitis.prototxt import INPUT_SCALE
from edgekiln.model.graph import INPUT, Model
from edgekiln.model.nodes import Conv, MaxPool, Node, Upsample
from edgekiln.model.rewrite import Rewrite

HOME = "/opt/xilinx/kv260-smartcam"
_XCLBIN = "/lib/firmware/xilinx/kv260-smartcam/kv260-smartcam.xclbin"
# The drawing plug-in copies the classes into an array of this size, unchecked. Given none, it draws all in blue.
_MOST_COLOURS = 20
_LARGEST_SIDE = 720  # that its scaler was built for
BLUE_FIRST = Rewrite("blue_first", "The first layers take BGR, as smartcam's scaler writes it.", ())


def smartcam_fault(model: Model, dpu: Dpu) -> str | None:
    """Return why smartcam would not feed and decode a prepared model rightly, if it would not."""
    spec = model.spec
    if choose_decoding(spec, dpu) is not Decoding.YOLOV3:
        return "edgekiln sets smartcam up only for the heads of YOLOv3 and YOLOv4, in colour."
    if spec.fit != "stretch":
        return "Smartcam stretches each frame, and this model expects a letterbox."
    if max(spec.width, spec.height) > _LARGEST_SIDE:
        return f"Smartcam's scaler stops at {_LARGEST_SIDE} pixels a side. Give the target a smaller `size`."
    return None if _reversed_inputs(model) else "The model's first layers cannot be made to take BGR."


def for_smartcam(model: Model) -> Model:
    """Return the model that gives the same outputs for BGR. It must have no `smartcam_fault`."""
    changed = _reversed_inputs(model)
    return replace(
        model, nodes=tuple(changed.get(node.name, node) for node in model.nodes), spec=model.spec._replace(bgr=True)
    )


def _reversed_inputs(model: Model) -> dict[str, Node]:
    """Follow the picture's channels as far as the convolutions that mix them. Return nothing if others do."""
    flipped, changed = {INPUT}, dict[str, Node]()
    for node in (node for node in model.nodes if not flipped.isdisjoint(node.inputs)):
        if isinstance(node, Conv) and node.groups == 1:
            changed[node.name] = replace(node, weight=node.weight[:, ::-1].copy())
            continue
        if isinstance(node, Conv):
            changed[node.name] = replace(node, weight=node.weight[::-1].copy(), bias=node.bias[::-1].copy())
        elif not isinstance(node, MaxPool | Upsample):
            return {}
        flipped.add(node.name)
    return changed


def smartcam_files(name: str, labels: Sequence[str], input_position: int) -> dict[str, dict[str, Any]]:
    """The contents of each JSON file, by its name."""
    entries = [{"label": index, "name": label, "display_name": label} for index, label in enumerate(labels)]
    return {
        "label.json": {"model-name": name, "num-labels": len(labels), "labels": entries},
        "preprocess.json": _preprocess(input_position),
        "aiinference.json": _inference(name),
        "drawresult.json": _drawing(labels),
    }


def _element(repository: str, mode: str, kernel: dict[str, Any]) -> dict[str, Any]:
    return {"xclbin-location": _XCLBIN, "vvas-library-repo": repository, "element-mode": mode, "kernels": [kernel]}


def _preprocess(input_position: int) -> dict[str, Any]:
    """The scaler in the FPGA writes the DPU's int8 input, so its scale includes the fix position.

    It rounds and does not saturate, so 255 would wrap round to -128. With a mean of 1 it truncates, like the library.
    """
    means = {f"mean_{colour}": 1 for colour in "rgb"}
    scales = {f"scale_{colour}": INPUT_SCALE * 2**input_position for colour in "rgb"}
    kernel = {
        "kernel-name": "pp_pipeline_accel:{pp_pipeline_accel_1}",
        "library-name": "libvvas_xpp.so",
        "config": {"debug_level": 1, **means, **scales},
    }
    return _element(f"{HOME}/lib", "transform", kernel)


def _inference(name: str) -> dict[str, Any]:
    config = {
        "model-name": name,
        "model-class": "YOLOV3",
        "model-path": f"{HOME}/share/vitis_ai_library/models/",
        "run_time_model": False,
        "need_preprocess": False,
        "performance_test": False,
        "debug_level": 0,
    }
    return _element("/usr/lib/", "inplace", {"library-name": "libvvas_xdpuinfer.so", "config": config})


def _drawing(labels: Sequence[str]) -> dict[str, Any]:
    classes = [{"name": label, **_colour(index / len(labels))} for index, label in enumerate(labels)]
    config = {
        "fps_interval": 10,
        "font_size": 2,
        "font": 3,
        "thickness": 2,
        "debug_level": 0,
        "label_color": {"blue": 0, "green": 0, "red": 0},
        "label_filter": ["class", "probability"],
        "classes": classes if len(classes) <= _MOST_COLOURS else [],
    }
    return _element(f"{HOME}/lib", "inplace", {"library-name": "libvvas_airender.so", "config": config})


def _colour(hue: float) -> dict[str, int]:
    red, green, blue = (round(255 * part) for part in colorsys.hsv_to_rgb(hue, 0.7, 1))
    return {"blue": blue, "green": green, "red": red}
