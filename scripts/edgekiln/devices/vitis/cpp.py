"""The DPU's part of a bundle's C++: its stages, and running them through VART."""

from collections.abc import Mapping
from typing import Any

from edgekiln.devices.cpp.parts import CppOutput, CppParts, namespace_of
from edgekiln.devices.templates import render
from edgekiln.runtime.backends.vitis.stages import PICTURE, stages_of, tensor_name, xmodel_names

_CMAKE = """
use_library(vart/runner_ext.hpp vart-runner)
use_library(xir/graph/graph.hpp xir)
use_library(UniLog/UniLog.hpp unilog)
use_library(glog/logging.h glog)
"""
_NEEDS = (
    "It needs the headers of VART, XIR, unilog and glog, which AMD's board images and its cross-compiling SDK have."
)


def cpp_parts(target: str, graph: str, dpu: Mapping[str, Any]) -> CppParts:
    """`dpu` is the manifest's section."""
    stages = stages_of({"dpu": dpu, "model_file": graph})
    tensors = [PICTURE, *(tensor_name(each) for stage in stages for each in stage["outputs"])]
    host = render(
        __package__,
        "host.hpp.j2",
        stages=stages,
        xmodels=xmodel_names(target, stages),
        outputs=dpu["outputs"],
        count=len(tensors),
        number_of=lambda tensor: tensors.index(tensor_name(tensor)),
    )
    outputs = [
        CppOutput(
            each.get("layer_name", tensor_name(each)),
            [each["shape"][3], *each["shape"][1:3]],
            2.0 ** -each["fix_point"],
        )
        for each in dpu["outputs"]
    ]
    backend = render(__package__, "backend.hpp.j2", namespace=namespace_of(target))
    return CppParts("VART", outputs, backend, _CMAKE, _NEEDS, int8=True, host=host)
