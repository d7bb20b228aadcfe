"""A Unity bundle: the ONNX file, C# that runs it, and a known input and output."""

import re
import shutil
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import onnx

from edgekiln.devices.contents import Contents, Kit, KitRequest
from edgekiln.devices.templates import render
from edgekiln.devices.unity.lint import BARRACUDA
from edgekiln.formats.onnx.session import onnx_network
from edgekiln.runtime.arrays import Array, Network
from edgekiln.runtime.tasks.detection.anchor import anchor_heads
from edgekiln.runtime.tasks.detection.decode import SCORE_THRESHOLD, decode
from edgekiln.runtime.tasks.pictures import prepare, read_picture, to_float
from edgekiln.runtime.tasks.spec import Spec

_PACKAGE = "edgekiln.devices.unity"
_SCRIPTS = ("Spec", "Pictures", "Decoder", "KnownAnswer", "Detector", "SelfTest")


def read_network(file: Path, spec: Spec) -> Network:
    """Unity cannot run here, so the file runs in onnxruntime."""
    return onnx_network(onnx.load(file))


def write_files(folder: Path, request: KitRequest) -> Contents:
    model_file, channels_last = f"{request.target}.onnx", request.device == BARRACUDA
    shutil.copyfile(request.file, folder / model_file)
    assets = folder / "Unity"
    assets.mkdir(exist_ok=True)

    spec = request.spec
    pixels = prepare(read_picture(request.picture), spec)
    outputs = read_network(request.file, spec)(pixels)
    boxes = [(found.class_id, found.score, *found.box) for found in decode(outputs, spec, (spec.width, spec.height))]
    _write_tensors(assets / "known_input.bytes", [to_float(pixels)[0]], channels_last)
    _write_tensors(assets / "known_output.bytes", outputs, channels_last)
    (assets / "known_boxes.bytes").write_bytes(np.array([len(boxes), *np.ravel(boxes)], "<f4").tobytes())

    values = {
        "barracuda": channels_last,
        "namespace": _namespace(request.target),
        "target": request.target,
        "spec": spec,
        "heads": list(zip(anchor_heads(spec), (output.shape for output in outputs), strict=True)),
        "quote": _literal,
        "grey": spec.pad,
        "score_threshold": SCORE_THRESHOLD,
        "nms_threshold": spec.nms_threshold,
    }
    for script in _SCRIPTS:
        (assets / f"{script}.cs").write_text(render(_PACKAGE, f"{script}.cs.j2", **values), encoding="ascii")
    section = {"layout": "NHWC" if channels_last else "NCHW", "namespace": values["namespace"]}
    readme = render(_PACKAGE, "README.md.j2", **values)
    return Contents(model_file, "onnxruntime", readme, manifest={"unity": section})


def _write_tensors(path: Path, tensors: Sequence[Array], channels_last: bool) -> None:
    laid_out = (tensor.transpose(1, 2, 0) if channels_last else tensor for tensor in tensors)
    path.write_bytes(b"".join(tensor.astype("<f4").tobytes() for tensor in laid_out))


def _namespace(target: str) -> str:
    """One for each target, so that a project can hold several. The prefix keeps it from being a keyword."""
    return "Edgekiln.Model_" + re.sub(r"[^A-Za-z0-9]", "_", target)


def _literal(text: str) -> str:
    """A C# string in ASCII, which means the same whatever encoding an editor assumes."""
    units = np.frombuffer(text.encode("utf-16-le", "surrogatepass"), "<u2").tolist()
    letters = (chr(unit) if 32 <= unit < 127 and chr(unit) not in '"\\' else f"\\u{unit:04x}" for unit in units)
    return '"' + "".join(letters) + '"'


KIT = Kit(read_network, write_files)
