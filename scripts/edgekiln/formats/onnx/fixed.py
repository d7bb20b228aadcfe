"""Simulates a fixed-point model in onnxruntime, rounding and saturating where the hardware does."""

from collections.abc import Sequence

import numpy as np

from edgekiln.formats.onnx.session import onnx_network
from edgekiln.formats.onnx.writer import OnnxWriter
from edgekiln.model.activations import HARD_SWISH
from edgekiln.model.fixed import HARD_SIGMOID_GAIN, FixedModel
from edgekiln.model.graph import INPUT
from edgekiln.model.nodes import Conv, Node
from edgekiln.runtime.arrays import Array, Network
from edgekiln.runtime.pictures import to_fixed


def fixed_network(fixed: FixedModel, outputs: Sequence[str] | None = None, *, truncate: bool = True) -> Network:
    """A function from prepared pixels to the heads (or the named tensors), as real numbers on their grids.

    A board truncates pixel / 256 to int8. Without `truncate` it is rounded, as TensorFlow does with the same graph.
    """
    position = fixed.fixes[INPUT].output

    def feed(pixels: Array) -> Array:
        values = to_fixed(pixels, position) * 2.0**-position if truncate else pixels / 256
        return np.ascontiguousarray(values.transpose(2, 0, 1)[None], np.float32)

    return onnx_network(FixedWriter(fixed).build(outputs), feed)


class FixedWriter(OnnxWriter):
    def __init__(self, fixed: FixedModel) -> None:
        super().__init__(fixed.model)
        self.fixes = fixed.fixes

    def input(self) -> str:
        return self.snap(INPUT, self.fixes[INPUT].output)

    def node(self, node: Node, inputs: list[str]) -> str:
        fix = self.fixes[node.name]
        if fix.padded is not None:
            inputs = [self.snap(inputs[0], fix.padded)]
        if not (isinstance(node, Conv) and node.activation == HARD_SWISH):
            return self.snap(super().node(node, inputs), fix.output)
        assert fix.before_activation is not None and fix.gate is not None
        before = self.snap(self.conv(node, *inputs), fix.before_activation)
        ramp = self.clip(self.op("Add", before, self.constant(3)), 0, 6)
        gate = self.snap(self.op("Mul", ramp, self.constant(HARD_SIGMOID_GAIN / 6)), fix.gate)
        return self.snap(self.op("Mul", before, gate), fix.output)

    def snap(self, source: str, position: int) -> str:
        """Round half up to the grid, and saturate to int8."""
        scaled = self.op("Add", self.op("Mul", source, self.constant(2.0**position)), self.constant(0.5))
        return self.op("Mul", self.clip(self.op("Floor", scaled), -128, 127), self.constant(2.0**-position))
