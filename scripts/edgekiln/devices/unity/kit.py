"""A Unity bundle: the ONNX file, C# that runs it, and a known input and output."""

import shutil
from collections.abc import Sequence
from pathlib import Path

import onnx

from edgekiln.devices.contents import Contents, Kit, KitRequest
from edgekiln.devices.templates import render
from edgekiln.devices.unity import csharp
from edgekiln.devices.unity.known import CLASS_COUNT, KNOWN_RESULTS
from edgekiln.devices.unity.lint import BARRACUDA
from edgekiln.formats.onnx.carried import opset_of
from edgekiln.formats.onnx.session import onnx_network
from edgekiln.runtime.arrays import Array, Network
from edgekiln.runtime.tasks.detection.anchor_free import LARGEST_EXPONENT
from edgekiln.runtime.tasks.detection.decode import SCORE_THRESHOLD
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

    spec, proto, results = request.spec, onnx.load(request.file), KNOWN_RESULTS[request.spec.task]
    pixels = prepare(read_picture(request.picture), spec)
    outputs = onnx_network(proto)(pixels)
    _write_tensors(assets / "known_input.bytes", [to_float(pixels)[0]], channels_last)
    _write_tensors(assets / "known_output.bytes", outputs, channels_last)
    (assets / f"known_{results.name}.bytes").write_bytes(results.to_bytes(outputs, spec))

    values = {
        "barracuda": channels_last,
        "namespace": csharp.namespace(request.target),
        "target": request.target,
        "spec": spec,
        "heads": list(csharp.heads(spec, outputs)),
        "quote": csharp.literal,
        "opset": opset_of(proto),
        "results": results.name,
        "row_length": results.row_length,
        "score_threshold": SCORE_THRESHOLD,
        "largest_exponent": LARGEST_EXPONENT,
        "class_count": CLASS_COUNT,
    }
    for script in _SCRIPTS:
        template = f"Decoder.{spec.task}" if script == "Decoder" else script
        (assets / f"{script}.cs").write_text(render(_PACKAGE, f"{template}.cs.j2", **values), encoding="ascii")
    section = {"layout": "NHWC" if channels_last else "NCHW", "namespace": values["namespace"]}
    readme = render(_PACKAGE, "README.md.j2", **values)
    return Contents(model_file, "onnxruntime", readme, manifest={"unity": section})


def _write_tensors(path: Path, tensors: Sequence[Array], channels_last: bool) -> None:
    laid_out = (tensor.transpose(1, 2, 0) if channels_last else tensor for tensor in tensors)
    path.write_bytes(b"".join(tensor.astype("<f4").tobytes() for tensor in laid_out))


KIT = Kit(read_network, write_files)
