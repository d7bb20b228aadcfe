"""The ONNX file of a kit, and ready configs for the servers that load it or its engine: Triton and DeepStream."""

import shutil
from pathlib import Path
from typing import NamedTuple

import onnx

from edgekiln.devices.contents import KitRequest
from edgekiln.devices.cpp.parts import CppOutput
from edgekiln.devices.templates import render
from edgekiln.formats.onnx.shapes import declared_shapes
from edgekiln.runtime.tasks.detection.decode import SCORE_THRESHOLD

_NETWORK_MODES = {"fp32": 0, "int8": 1, "fp16": 2}


class OnnxFile(NamedTuple):
    name: str
    inputs: dict[str, list[int]]
    outputs: dict[str, list[int]]
    batch: list[int] | None  # least, usual and most

    @property
    def cpp_outputs(self) -> list[CppOutput]:
        return [CppOutput(name, shape[1:]) for name, shape in self.outputs.items()]


def copy_model(folder: Path, request: KitRequest) -> OnnxFile:
    name = f"{request.target}.onnx"
    shutil.copyfile(request.file, folder / name)
    graph = onnx.load(folder / name).graph
    batch = request.settings.get("batch")
    return OnnxFile(name, declared_shapes(graph.input), declared_shapes(graph.output), list(batch) if batch else None)


def write_server_configs(folder: Path, request: KitRequest, model: OnnxFile, engine: str | None) -> str:
    """Write the configs, which load `engine` if there is one, and return the README's sections on them."""
    spec = request.spec
    has_deepstream = spec.outputs == "boxes" and spec.fit != "center-crop"  # nvinfer can pad a frame, but not crop it
    has_deepstream &= not model.batch or model.batch[0] == 1
    values = {
        "request": request,
        "spec": spec,
        "model": model,
        "engine": engine,
        "has_deepstream": has_deepstream,
        "network_mode": _NETWORK_MODES[request.precision],
        "threshold": max(SCORE_THRESHOLD, spec.min_score),
    }
    for name in ["config.pbtxt", *(["config_infer_primary.txt"] if has_deepstream else [])]:
        (folder / name).write_text(render("edgekiln.devices.onnx", f"{name}.j2", **values), encoding="utf-8")
    return render("edgekiln.devices.onnx", "servers.md.j2", **values)
