"""The float model in ONNX, opened up for the quantizer."""

from onnx import ModelProto, TensorProto, helper

from edgekiln.formats.onnx.writer import OnnxWriter
from edgekiln.model.activations import LINEAR, MISH, Activation
from edgekiln.model.graph import Model
from edgekiln.model.nodes import Node


class RawWriter(OnnxWriter):
    """`build_raw` has every node's tensor, before its activation, as an output."""

    def __init__(self, model: Model) -> None:
        super().__init__(model)
        self.raw: dict[str, str] = {}

    def build_raw(self) -> ModelProto:
        graph = self.build().graph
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
        if activation != MISH:
            return super().activate(activation, source)
        # tanh(softplus(x)) is (1 - s²) / (1 + s²) with s = sigmoid(-x), and onnxruntime's Softplus is slow.
        falling = self.op("Sigmoid", self.op("Neg", source))
        square, one = self.op("Mul", falling, falling), self.constant(1)
        return self.op("Mul", source, self.op("Div", self.op("Sub", one, square), self.op("Add", one, square)))
