"""The bundle for `device: onnx`. It needs no compiler."""

from pathlib import Path

import onnx

from edgekiln.devices.contents import Contents, Kit, KitRequest
from edgekiln.devices.onnx.serving import copy_model, write_server_configs
from edgekiln.devices.templates import render
from edgekiln.formats.onnx.half import simulate_half
from edgekiln.formats.onnx.session import onnx_network
from edgekiln.runtime.arrays import Network
from edgekiln.runtime.tasks.spec import Spec


def read_network(file: Path, spec: Spec) -> Network:
    """The file in onnxruntime, with any float16 layers rounded as on a GPU, which the bundle prefers."""
    return onnx_network(simulate_half(onnx.load(file)))


def write_files(folder: Path, request: KitRequest) -> Contents:
    model = copy_model(folder, request)
    servers = write_server_configs(folder, request, model, engine=None)
    readme = render("edgekiln.devices.onnx", "readme.md.j2", request=request, model=model, servers=servers)
    section = {"inputs": model.inputs, "outputs": model.outputs}
    return Contents(model.name, "onnxruntime", readme, manifest={"onnx": section})


KIT = Kit(read_network, write_files)
