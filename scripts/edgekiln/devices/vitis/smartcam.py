"""The files with which the KV260's smartcam application runs a model as one of its AI tasks."""

import colorsys
from collections.abc import Sequence
from typing import Any

from edgekiln.devices.vitis.prototxt import INPUT_SCALE

HOME = "/opt/xilinx/kv260-smartcam"
_XCLBIN = "/lib/firmware/xilinx/kv260-smartcam/kv260-smartcam.xclbin"
# The drawing plug-in copies the classes into an array of this size, unchecked. Given none, it draws all in blue.
_MOST_COLOURS = 20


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
    """The scaler in the FPGA writes the DPU's int8 input, so its scale includes the fix position."""
    means = {f"mean_{colour}": 0 for colour in "rgb"}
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
