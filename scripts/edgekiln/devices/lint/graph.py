"""An ONNX model as rules want it: one flat list of operators, each knowing its constants and shapes.

Local functions are inlined, and the bodies of If, Loop and Scan are included. The model need not be valid.
"""

import contextlib
import math
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import onnx.inliner
from onnx import helper, numpy_helper
from onnx.external_data_helper import load_external_data_for_tensor

from edgekiln.devices.lint.findings import Dims
from edgekiln.runtime.arrays import Array

STANDARD_DOMAINS = ("", "ai.onnx")
SMALL = 65_536  # rules read the values of constants up to this many; of weights they read only the shape
# onnx's C++ side reports a malformed model with any of these.
ONNX_ERRORS = (onnx.checker.ValidationError, onnx.shape_inference.InferenceError, RuntimeError, ValueError, LookupError)
_PLAIN_CONSTANTS = {
    "value_int": np.int64,
    "value_ints": np.int64,
    "value_float": np.float32,
    "value_floats": np.float32,
}
_VARYING = ("Random", "Bernoulli", "Multinomial", "If", "Loop", "Scan")


@dataclass(frozen=True)
class Tensor:
    """What is known of a tensor before the model runs."""

    type: int = onnx.TensorProto.UNDEFINED
    shape: Dims | None = None
    constant: bool = False
    value: Array | None = None
    maker: "Op | None" = None


@dataclass(frozen=True, eq=False)
class Op:
    proto: onnx.NodeProto
    name: str
    tensors: dict[str, Tensor] = field(repr=False)  # those that its graph can see

    @property
    def kind(self) -> str:
        """The operator's name, after its domain if that is not the standard one."""
        standard = self.proto.domain in STANDARD_DOMAINS
        return text(self.proto.op_type) if standard else f"{text(self.proto.domain)}.{text(self.proto.op_type)}"

    @property
    def output_count(self) -> int:
        return sum(bool(name) for name in self.proto.output)

    def has_input(self, index: int) -> bool:
        return index < len(self.proto.input) and bool(self.proto.input[index])

    def input(self, index: int) -> Tensor:
        return self.tensors.get(self.proto.input[index], Tensor()) if self.has_input(index) else Tensor()

    def output(self) -> Tensor:
        return self.tensors.get(self.proto.output[0], Tensor()) if self.proto.output else Tensor()

    def attribute(self, name: str, default: Any = None) -> Any:
        """The attribute's value. With a default, one of another type counts as absent: the checker reports that."""
        for attribute in self.proto.attribute:
            if attribute.name == name and not attribute.ref_attr_name:
                value = helper.get_attribute_value(attribute)
                value = text(value) if isinstance(value, bytes) else value
                return value if default is None or isinstance(value, type(default)) else default
        return default

    def integers(self, name: str) -> list[int]:
        return [value for attribute in self.proto.attribute if attribute.name == name for value in attribute.ints]


class Graph:
    def __init__(self, proto: onnx.ModelProto, folder: Path | None = None) -> None:
        """`folder` is where the model's external data is."""
        self.proto = proto
        self.opset = max((each.version for each in proto.opset_import if each.domain in STANDARD_DOMAINS), default=0)
        outline = _outline(proto, folder)
        self.tensors: dict[str, Tensor] = {}
        self.ops = list(_walk(outline.graph, self.tensors, ""))
        stored = {tensor.name for tensor in proto.graph.initializer}
        self.inputs = [value.name for value in proto.graph.input if value.name not in stored]
        self.outputs = [value.name for value in proto.graph.output]

    def find(self, *kinds: str) -> Iterator[Op]:
        return (op for op in self.ops if op.kind in kinds)


def text(value: str | bytes) -> str:
    """A name from the file, safe to print. Protobuf hands over bytes where a string is not UTF-8."""
    decoded = value.decode(errors="replace") if isinstance(value, bytes) else value
    return "".join(letter if letter.isprintable() else "?" for letter in decoded)


def type_name(code: int) -> str:
    known = code in onnx.TensorProto.DataType.values()
    name = onnx.TensorProto.DataType.Name(code).lower() if known else "undefined"
    return {"float": "float32", "double": "float64"}.get(name, name)


def stored_tensors(graph: onnx.GraphProto) -> Iterator[onnx.TensorProto]:
    """Initializers and the values of Constant nodes, at any depth."""
    yield from graph.initializer
    for node in graph.node:
        for attribute in node.attribute:
            if attribute.HasField("t"):
                yield attribute.t
            if attribute.HasField("g"):
                yield from stored_tensors(attribute.g)


def read_values(tensor: onnx.TensorProto) -> Array | None:
    """None for a tensor that is damaged, or is kept in another file."""
    if tensor.data_location == onnx.TensorProto.EXTERNAL:
        return None
    try:
        return numpy_helper.to_array(tensor)
    except (ValueError, TypeError, KeyError):
        return None


def _outline(proto: onnx.ModelProto, folder: Path | None) -> onnx.ModelProto:
    """A copy without the weights, with functions inlined and shapes inferred as far as the model allows."""
    outline = onnx.ModelProto()
    outline.CopyFrom(proto)
    for tensor in stored_tensors(outline.graph):
        if math.prod(tensor.dims) > SMALL:
            tensor.ClearField("raw_data")
            tensor.ClearField("float_data")
        elif folder and tensor.data_location == onnx.TensorProto.EXTERNAL:
            with contextlib.suppress(OSError, TypeError, *ONNX_ERRORS):  # reported by the check of the file
                load_external_data_for_tensor(tensor, str(folder))
                tensor.ClearField("data_location")
    with contextlib.suppress(*ONNX_ERRORS):
        outline = onnx.inliner.inline_local_functions(outline) if outline.functions else outline
    with contextlib.suppress(*ONNX_ERRORS):
        outline = onnx.shape_inference.infer_shapes(outline)
    return outline


def _walk(graph: onnx.GraphProto, tensors: dict[str, Tensor], prefix: str) -> Iterator[Op]:
    for info in (*graph.value_info, *graph.output, *graph.input):
        tensors[info.name] = _declared(info.type.tensor_type)
    for stored in graph.initializer:
        tensors[stored.name] = _stored(stored)
    for index, node in enumerate(graph.node):
        op = Op(node, prefix + text(node.name or next(iter(node.output), "") or f"node {index}"), tensors)
        for name in node.output:
            tensors[name] = _made(op, tensors.get(name, Tensor()))
        yield op
        for attribute in node.attribute:
            if attribute.HasField("g"):
                yield from _walk(attribute.g, dict(tensors), f"{op.name} > {text(attribute.name)} > ")


def _declared(kind: onnx.TypeProto.Tensor) -> Tensor:
    dims = tuple(dim.dim_value if dim.dim_value > 0 else text(dim.dim_param) or "?" for dim in kind.shape.dim)
    return Tensor(kind.elem_type, dims if kind.HasField("shape") else None)


def _stored(tensor: onnx.TensorProto) -> Tensor:
    return Tensor(tensor.data_type, tuple(tensor.dims), True, read_values(tensor))


def _made(op: Op, declared: Tensor) -> Tensor:
    if op.kind == "Constant":
        if isinstance(value := op.attribute("value"), onnx.TensorProto):
            return _stored(value)
        for name, dtype in _PLAIN_CONSTANTS.items():
            if isinstance(value := op.attribute(name), int | float | list):
                with contextlib.suppress(ValueError, TypeError):
                    return _stored(numpy_helper.from_array(np.array(value, dtype)))
    sources = [op.input(index) for index in range(len(op.proto.input)) if op.has_input(index)]
    constant = all(source.constant for source in sources) and not op.kind.startswith(_VARYING)
    keeps_value = op.kind == "Identity" or (op.kind == "Cast" and op.attribute("to") == onnx.TensorProto.BOOL)
    return Tensor(declared.type, declared.shape, constant, op.input(0).value if keeps_value else None, op)
