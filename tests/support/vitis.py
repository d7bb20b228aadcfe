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
    "model": {"name", "kernel", "model_type", "yolo_v3_param", "is_tf"},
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


def parse_prototxt(text, bare=False):
    """The one model of a prototxt, with a list of values for each field. A field that 2.5 lacks is an error."""
    tokens = iter(re.findall(r'"[^"]*"|[{}]|[^\s:{}]+', text))

    def message(kind):
        fields = {}
        while (key := next(tokens, "}")) != "}":
            assert key in _FIELDS[kind], f"'{kind}' has no field named '{key}'"
            token = next(tokens)
            value = message(key) if token == "{" else token if token[0].isupper() else json.loads(token)
            fields.setdefault(key, []).append(value)
        return fields

    (model,) = [message("model")] if bare else message("")["model"]
    assert model["model_type"] == ["YOLOv3"]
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


def library_decode(prototxt, outputs, network_size, picture_size):
    """Decode as xnnpp's yolov3.cpp does, faults and all, and return the best box first.

    `outputs` maps each tensor's name to its real values, height x width x channels. Sizes are width, height.
    """
    (yolo,) = parse_prototxt(prototxt)["yolo_v3_param"]
    (classes,), (count,), (least,) = yolo["num_classes"], yolo["anchorCnt"], yolo["conf_threshold"]
    matches = ([tensor for name, tensor in outputs.items() if layer in name] for layer in yolo["layer_name"])
    tensors = [found[0] for found in matches if found]
    candidates = []
    for number, tensor in enumerate(reversed(tensors)):
        cells = np.asarray(tensor, float).reshape(*tensor.shape[:2], count, 5 + classes)
        for row, column, anchor in np.argwhere(cells[..., 4] >= -math.log(1 / least - 1)):
            raw = cells[row, column, anchor]
            squashed = 1 / (1 + np.exp(-raw))
            centre = (np.array([column, row]) + squashed[:2]) / tensor.shape[1::-1]
            size = np.exp(raw[2:4]) * yolo["biases"][2 * (count * number + anchor) :][:2] / network_size
            if yolo.get("test_mAP") == [True]:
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
