"""The bundle for `device: onnx`. It needs no compiler."""

from pathlib import Path

import onnx

from edgekiln.devices.contents import Contents, Kit, KitRequest
from edgekiln.devices.cpp.parts import CppParts, namespace_of
from edgekiln.devices.onnx.serving import copy_model, write_server_configs
from edgekiln.devices.templates import render
from edgekiln.formats.onnx.half import simulate_half
from edgekiln.formats.onnx.session import onnx_network
from edgekiln.runtime.arrays import Network
from edgekiln.runtime.tasks.spec import Spec

_CMAKE = "use_library(onnxruntime_cxx_api.h onnxruntime PATH_SUFFIXES onnxruntime onnxruntime/core/session)"
_NEEDS = (
    "It needs onnxruntime's C++ library: unpack an archive from its releases, or install conda-forge's "
    "`onnxruntime-cpp`, and give cmake `-DCMAKE_PREFIX_PATH=FOLDER`."
)


def read_network(file: Path, spec: Spec) -> Network:
    """The file in onnxruntime, with any float16 layers rounded as on a GPU, which the bundle prefers."""
    return onnx_network(simulate_half(onnx.load(file)))


def write_files(folder: Path, request: KitRequest) -> Contents:
    model = copy_model(folder, request)
    servers = write_server_configs(folder, request, model, engine=None)
    readme = render("edgekiln.devices.onnx", "readme.md.j2", request=request, model=model, servers=servers)
    section = {"inputs": model.inputs, "outputs": model.outputs}
    backend = render("edgekiln.devices.onnx", "backend.hpp.j2", namespace=namespace_of(request.target), model=model)
    cpp = CppParts("onnxruntime", model.cpp_outputs, backend, _CMAKE, _NEEDS)
    return Contents(model.name, "onnxruntime", readme, manifest={"onnx": section}, cpp=cpp)


KIT = Kit(read_network, write_files)
