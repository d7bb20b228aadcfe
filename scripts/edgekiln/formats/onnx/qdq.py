"""An INT8 model as ONNX with QuantizeLinear and DequantizeLinear pairs, placed as TensorRT wants them."""

from typing import Any

import numpy as np
import onnx

from edgekiln.formats.onnx.writer import OnnxWriter
from edgekiln.model.nodes import Conv, Grid, Node
from edgekiln.model.scaled import ScaledModel


def to_qdq(scaled: ScaledModel) -> onnx.ModelProto:
    return QdqWriter(scaled).build()


class QdqWriter(OnnxWriter):
    def __init__(self, scaled: ScaledModel) -> None:
        super().__init__(scaled.model)
        self.scaled = scaled
        self._rounded: dict[str, str] = {}

    def node(self, node: Node, inputs: list[str]) -> str:
        if node.grid is not Grid.SAME_VALUES:  # TensorRT moves a pair up through such a node by itself
            inputs = [self._read(name, tensor) for name, tensor in zip(node.inputs, inputs, strict=True)]
        return super().node(node, inputs)

    def weight(self, node: Conv) -> str:
        # Float weights behind a whole pair: TensorRT 8 does not take int8 constants.
        return self._pair(super().weight(node), self.scaled.weight_steps[node.name], axis=0)

    def _read(self, name: str, tensor: str) -> str:
        """All readers of a tensor share one pair, so that its producer can write INT8."""
        if name in self.scaled.steps and name not in self._rounded:
            self._rounded[name] = self._pair(tensor, self.scaled.steps[name])
        return self._rounded.get(name, tensor)

    def _pair(self, source: str, step: Any, **attributes: int) -> str:
        grid = self.constant(step), self.constant(np.zeros(np.shape(step)), np.int8)
        return self.op("DequantizeLinear", self.op("QuantizeLinear", source, *grid, **attributes), *grid, **attributes)
