"""Mocks of AMD's tools and of a board, and Vitis AI Library's YOLO decoder, written from its C++ alone."""

import json
import math
import os
import re
import shlex
import sys
from pathlib import Path
from typing import NamedTuple

import numpy as np

MOCKS = Path(__file__).parents[1] / "mocks" / "vitis"
KV260 = 0x101000016010407


def _wrapper(path, script, python=sys.executable):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(f'#!/bin/sh\nexec {shlex.quote(str(python))} -B {shlex.quote(str(script))} "$@"\n')
    path.chmod(0o755)


def tools_bin(folder):
    """Make a folder for PATH that has vai_c_tensorflow and vai_q_tensorflow. Their docstrings list their faults."""
    for tool in ("vai_c_tensorflow", "vai_q_tensorflow"):
        _wrapper(folder / tool, MOCKS / f"{tool}.py")
    return folder


def tools_path(folder):
    """A PATH with the tools' mocks first, and then a python3 that has protobuf, for a kit's `compile`."""
    return os.pathsep.join([str(tools_bin(folder)), str(Path(sys.executable).parent), os.environ["PATH"]])


def amd_image(root, python):
    """Lay out a VAI_ROOT as in AMD's image, where the tools are on PATH only after `conda activate`."""
    environment = root / "conda/envs/vitis-ai-tensorflow"
    tools_bin(environment / "bin")
    (environment / "bin/python").symlink_to(python)
    (environment / "conda-meta").mkdir()
    (environment / "conda-meta/xcompiler-2.5.0-py36_1.json").write_text("{}")
    (root / "conda/etc/profile.d").mkdir(parents=True)
    activate = '[[ $1 == activate && -d $VAI_ROOT/conda/envs/$2 ]] && PATH="$VAI_ROOT/conda/envs/$2/bin:$PATH"'
    (root / "conda/etc/profile.d/conda.sh").write_text(f"conda() {{ {activate}; }}\n")
    return root


def board_environment(folder, fingerprint=KV260, python=sys.executable, xdputil=True):
    """The environment in which a bundle's programs find a board with this DPU loaded (None: with no DPU)."""
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "dpu.xclbin").write_bytes(b"xclbin2\0")
    if xdputil:
        _wrapper(folder / "bin" / "xdputil", MOCKS / "board" / "xdputil.py")
    return os.environ | {
        "PATH": f"{folder / 'bin'}{os.pathsep}{os.defpath}",
        "PYTHON": str(python),
        "PYTHONPATH": str(MOCKS / "board"),
        "PYTHONDONTWRITEBYTECODE": "1",
        "XLNX_VART_FIRMWARE": str(folder / "dpu.xclbin"),
        "VART_MOCK_FINGERPRINT": "" if fingerprint is None else hex(fingerprint),
    }


_FIELDS = {
    "": {"model"},
    "model": {"name", "kernel", "model_type", "yolo_v3_param", "yolo_v5_param", "classification_param", "is_tf"},
    "yolo_v5_param": {"yolo_param", "stride", "max_boxes_num", "max_nms_num"},
    "classification_param": {"top_k", "test_accuracy", "preprocess_type", "layer_name", "label_type"},
    "kernel": {"name", "mean", "scale"},
    "yolo_v3_param": {
        "num_classes",
        "anchorCnt",
        "conf_threshold",
        "nms_threshold",
        "biases",
        "test_mAP",
        "layer_name",
    },
}
_FIELDS["yolo_param"] = _FIELDS["yolo_v3_param"]
_MODEL_TYPES = {"YOLOv3": "yolo_v3_param", "YOLOv5": "yolo_v5_param", "CLASSIFICATION": "classification_param"}


def parse_prototxt(text, bare=False, release=2.5):
    """The one model of a prototxt, with a list of values for each field. A field that the release lacks is an error."""
    tokens = iter(re.findall(r'"[^"]*"|[{}]|[^\s:{}]+', text))

    def message(kind):
        fields = {}
        while (key := next(tokens, "}")) != "}":
            is_new = (kind, key) == ("yolo_v3_param", "type") and release >= 3
            assert key in _FIELDS[kind] or is_new, f"'{kind}' has no field named '{key}'"
            token = next(tokens)
            value = message(key) if token == "{" else token if token[0].isupper() else json.loads(token)
            fields.setdefault(key, []).append(value)
        return fields

    (model,) = [message("model")] if bare else message("")["model"]
    assert _MODEL_TYPES[model["model_type"][0]] in model
    return model


def library_input(prototxt, picture, size, fix_point):
    """The int8 RGB tensor that the library makes of a BGR picture, for a model without a letterbox."""
    import cv2

    model = parse_prototxt(prototxt)
    assert model["yolo_v3_param"][0].get("test_mAP", [False]) == [False]
    (kernel,) = model["kernel"]
    values = (cv2.resize(picture, size) - np.array(kernel["mean"])) * kernel["scale"] * 2**fix_point
    return values.astype(int).astype(np.int8)[:, :, ::-1]


class Box(NamedTuple):
    label: int
    score: float
    box: tuple  # left, top, width, height, in pixels of the picture


def library_decode(prototxt, outputs, network_size, picture_size, release=2.5):
    """Decode as xnnpp's yolov3.cpp or ofa_yolo.cpp does, faults and all, and return the best box first.

    `outputs` maps each tensor's name to its real values, height x width x channels. Sizes are width, height.
    """
    model = parse_prototxt(prototxt, release=release)
    (ofa,) = model.get("yolo_v5_param", [None])
    (yolo,) = ofa["yolo_param"] if ofa else model["yolo_v3_param"]
    (classes,), (count,), (least,) = yolo["num_classes"], yolo["anchorCnt"], yolo["conf_threshold"]
    matches = ([tensor for name, tensor in outputs.items() if layer in name] for layer in yolo["layer_name"])
    tensors = [found[0] for found in matches if found]
    candidates = []
    for number, tensor in enumerate(reversed(tensors)):
        cells = np.asarray(tensor, float).reshape(*tensor.shape[:2], count, 5 + classes)
        for row, column, anchor in np.argwhere(cells[..., 4] >= -math.log(1 / least - 1)):
            raw = cells[row, column, anchor]
            squashed = 1 / (1 + np.exp(-raw))
            is_v5 = ofa or yolo.get("type") == ["YOLOV5"]
            offset, growth = (
                (2 * squashed[:2] - 0.5, 4 * squashed[2:4] ** 2) if is_v5 else (squashed[:2], np.exp(raw[2:4]))
            )
            cells_across = np.divide(network_size, ofa["stride"][number]) if ofa else tensor.shape[1::-1]
            centre = (np.array([column, row]) + offset) / cells_across
            size = growth * yolo["biases"][2 * (count * number + anchor) :][:2] / network_size
            if ofa or yolo.get("test_mAP") == [True]:
                centre, size = _undo_letterbox(centre, size, network_size, picture_size)
            candidates.append((centre - size / 2, size, squashed[4] * squashed[5:]))
    boxes = []
    for label in range(classes):
        kept = []
        for corner, size, scores in sorted(candidates, key=lambda candidate: -candidate[2][label]):
            if scores[label] > least and all(_iou(corner, size, *other) < yolo["nms_threshold"][0] for other in kept):
                kept.append((corner, size))
                boxes.append(Box(label, scores[label], (*(corner * picture_size), *(size * picture_size))))
    return sorted(boxes, key=lambda box: -box.score)


def _undo_letterbox(centre, size, network_size, picture_size):
    (net_w, net_h), (w, h) = network_size, picture_size
    inner = np.array((net_w, h * net_w // w) if net_w / w < net_h / h else (w * net_h // h, net_h)) / network_size
    return (centre - (1 - inner) / 2) / inner, size / inner


def _iou(corner, size, other_corner, other_size):
    shared = np.clip(np.minimum(corner + size, other_corner + other_size) - np.maximum(corner, other_corner), 0, None)
    return shared.prod() / (size.prod() + other_size.prod() - shared.prod())
