"""The operators of the ONNX that a model carries, each with its attributes, constants and shapes."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import onnx
from onnx import helper, numpy_helper

from edgekiln.runtime.arrays import Array

Sizes = tuple[int, ...]


class UnsupportedError(Exception):
    """A runtime has no form of an operator. The message is one sentence, and `node` is the user's name for it."""

    node = ""


@dataclass(frozen=True)
class Operator:
    proto: onnx.NodeProto
    constants: dict[str, Array]
    types: dict[str, onnx.TypeProto.Tensor]

    @property
    def kind(self) -> str:
        return ".".join(filter(None, (self.proto.domain.replace("ai.onnx", ""), self.proto.op_type)))

    def attribute(self, name: str, default: Any = None) -> Any:
        value = next((helper.get_attribute_value(each) for each in self.proto.attribute if each.name == name), default)
        return value.decode() if isinstance(value, bytes) else value

    def constant(self, index: int, default: Any = None) -> Any:
        """Return an input that must be known before the model runs, or the default if it is left out."""
        name = self.proto.input[index] if index < len(self.proto.input) else ""
        if name and name not in self.constants:
            raise UnsupportedError(f"A parameter of this {self.kind} depends on the picture.")
        return self.constants[name] if name else default

    def is_constant(self, index: int) -> bool:
        return self.proto.input[index] in self.constants

    def is_integer(self, index: int) -> bool:
        name = self.proto.input[index]
        if name in self.constants:
            return bool(self.constants[name].dtype.kind != "f")
        return bool(helper.tensor_dtype_to_np_dtype(self.types[name].elem_type).kind != "f")

    def input_shape(self) -> Sizes:
        return self._shape(self.proto.input[0])

    def output_shape(self, index: int = 0) -> Sizes:
        return self._shape(self.proto.output[index])

    def _shape(self, name: str) -> Sizes:
        declared = self.types.get(name)
        if not (declared and declared.HasField("shape") and all(axis.dim_value > 0 for axis in declared.shape.dim)):
            raise UnsupportedError(f"The shape of this {self.kind} depends on the picture, or is empty.")
        return tuple(axis.dim_value for axis in declared.shape.dim)


def read_operators(carried: onnx.ModelProto) -> Iterator[Operator]:
    """Yield an operator for each node, in running order."""
    graph = onnx.shape_inference.infer_shapes(carried, data_prop=True).graph
    types = {each.name: each.type.tensor_type for each in (*graph.input, *graph.value_info, *graph.output)}
    constants = {tensor.name: numpy_helper.to_array(tensor) for tensor in graph.initializer}
    return (Operator(node, constants, types) for node in graph.node)
