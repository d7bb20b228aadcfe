"""The kit for a Jetson, another NVIDIA GPU or an RTX card: an ONNX file, and how to build its engine."""

from pathlib import Path

import onnx

from edgekiln.devices.contents import Contents, Request
from edgekiln.devices.onnx.serving import copy_model, write_server_configs
from edgekiln.devices.templates import render
from edgekiln.devices.tensorrt.gpus import DEVICES, check_precision, rtx_capabilities
from edgekiln.formats.onnx.boxes import SCOPE
from edgekiln.formats.onnx.half import simulate_half
from edgekiln.formats.onnx.session import onnx_network
from edgekiln.runtime.arrays import Network
from edgekiln.runtime.spec import Spec


def read_network(file: Path, spec: Spec) -> Network:
    """The ONNX file in onnxruntime, with any float16 layers rounded as on a GPU."""
    return onnx_network(simulate_half(onnx.load(file)))


def write_files(folder: Path, request: Request) -> Contents:
    check_precision(request.device, request.precision)
    device, rtx = DEVICES[request.device], request.device == "rtx"
    capabilities = rtx_capabilities(request.device, request.settings.get("compute_capabilities") or ())
    model = copy_model(folder, request)
    engine = f"{request.target}.engine"
    section = {
        "module": "tensorrt_rtx" if rtx else "tensorrt",
        "engine": engine,
        "inputs": model.inputs,
        "outputs": list(model.outputs.items()),  # a list, since their order matters
        "batch": model.batch,
        "workspace": request.settings.get("workspace") or device.workspace,
        "float32_scope": SCOPE if request.spec.outputs == "boxes" else None,
        "compute_capabilities": [device.capability] if device.capability else capabilities,
    }
    # Triton and DeepStream are built on plain TensorRT.
    servers = "" if rtx else write_server_configs(folder, request, model, engine)
    readme = render(
        "edgekiln.devices.tensorrt", "readme.md.j2", request=request, device=device, build=section, servers=servers
    )
    return Contents(model.name, "tensorrt", readme, compiler="tensorrt", manifest={"tensorrt": section})
