"""The kit for a Jetson, another NVIDIA GPU or an RTX card: an ONNX file, and how to build its engine."""

from collections.abc import Mapping
from pathlib import Path

from edgekiln.config.devices import DEVICES
from edgekiln.devices.contents import Contents, Kit, KitRequest
from edgekiln.devices.cpp.parts import CppParts, namespace_of
from edgekiln.devices.onnx.kit import read_network
from edgekiln.devices.onnx.serving import OnnxFile, copy_model, write_server_configs
from edgekiln.devices.templates import render
from edgekiln.devices.tensorrt.gpus import rtx_capabilities
from edgekiln.formats.onnx.boxes import SCOPE
from edgekiln.formats.onnx.carried import TAIL
from edgekiln.runtime.backends.tensorrt.nvinfer import RTX_WHEEL
from edgekiln.runtime.tasks.spec import Spec


def write_files(folder: Path, request: KitRequest) -> Contents:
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
        "float32_scope": _float32_scope(request.spec),
        "compute_capabilities": [device.capability] if device.capability else capabilities,
    }
    # Triton and DeepStream are built on plain TensorRT.
    servers = "" if rtx else write_server_configs(folder, request, model, engine)
    readme = render(
        "edgekiln.devices.tensorrt",
        "readme.md.j2",
        request=request,
        device=device,
        build=section,
        servers=servers,
        rtx_wheel=RTX_WHEEL,
    )
    cpp = _cpp_parts(request.target, model, section, rtx)
    return Contents(model.name, "tensorrt", readme, compiler="tensorrt", manifest={"tensorrt": section}, cpp=cpp)


def _cpp_parts(target: str, model: OnnxFile, section: Mapping[str, object], rtx: bool) -> CppParts:
    name, library = ("TensorRT for RTX", "tensorrt_rtx") if rtx else ("TensorRT", "nvinfer")
    backend = render(__package__, "backend.hpp.j2", namespace=namespace_of(target), build=section, rtx=rtx)
    cmake = (
        f"use_library(NvInfer.h {library})\n"
        "use_library(cuda_runtime_api.h cudart PATHS /usr/local/cuda PATH_SUFFIXES include lib64)"
    )
    where = "Give cmake their folders in `CMAKE_PREFIX_PATH`" if rtx else "JetPack has both"
    needs = f"It needs the headers and libraries of CUDA, and of the {name} version that built the engine. {where}."
    return CppParts(name, model.cpp_outputs, backend, cmake, needs)


def _float32_scope(spec: Spec) -> str | None:
    """Return how the names of the layers begin that must not be narrowed to float16: they may hold coordinates."""
    if spec.outputs == "boxes":
        return SCOPE
    return f"{TAIL}/" if spec.task == "tensors" else None


KIT = Kit(read_network, write_files)
