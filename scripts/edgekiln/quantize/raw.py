"""The float model in ONNX, opened up for the quantizer."""

from onnx import ModelProto, TensorProto, helper

from edgekiln.formats.onnx.quick import QuickWriter
from edgekiln.model.activations import LINEAR, Activation
from edgekiln.model.graph import Model
from edgekiln.model.nodes import Node


class RawWriter(QuickWriter):
    """`build_raw` has every node's tensor, before its activation, as an output."""

    def __init__(self, model: Model) -> None:
        super().__init__(model)
        self.raw: dict[str, str] = {}

    def build_raw(self) -> ModelProto:
        graph = self.build(self.model.outputs).graph
        del graph.output[:]
        graph.output.extend(helper.make_tensor_value_info(name, TensorProto.FLOAT, None) for name in self.raw.values())
        return self.proto

    def node(self, node: Node, inputs: list[str]) -> str:
        self._current = self.raw[node.name] = node.name
        return super().node(node, inputs)

    def activate(self, activation: Activation, source: str) -> str:
        if activation != LINEAR:
            source = self.raw[self._current] = (
                source if source not in self.model.shapes else self.op("Identity", source)
            )
        return super().activate(activation, source)
