"""Simulates a fixed-point model in plain floats, rounding and saturating where the hardware does."""

from collections.abc import Sequence

import numpy as np
from onnx import TensorProto

from edgekiln.formats.onnx.session import onnx_network
from edgekiln.formats.onnx.writer import OnnxWriter
from edgekiln.model.activations import HARD_SIGMOID, HARD_SWISH, Activation
from edgekiln.model.fixed import HARD_SIGMOID_GAIN, Fix, FixedModel
from edgekiln.model.graph import INPUT
from edgekiln.model.nodes import Conv, Node
from edgekiln.runtime.arrays import Array, Network
from edgekiln.runtime.tasks.pictures import to_fixed


def reference_network(fixed: FixedModel, outputs: Sequence[str] | None = None, *, truncate: bool = True) -> Network:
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
        if not (isinstance(node, Conv) and node.activation in (HARD_SWISH, HARD_SIGMOID)):
            return self.snap(super().node(node, inputs), fix.output)
        assert fix.before_activation is not None
        codes = self.op("Cast", self.codes(self.conv(node, *inputs), fix.before_activation), to=TensorProto.INT32)
        flat = self.op("Reshape", codes, self.constant([-1], np.int64))
        results = self.op("GatherElements", self.constant(activation_table(node.activation, fix)), flat)
        return self.op("Reshape", results, self.constant([-1, *self.model.shapes[node.name]], np.int64))

    def codes(self, source: str, position: int) -> str:
        """Round half up to the grid, and saturate to int8."""
        scaled = self.op("Add", self.op("Mul", source, self.constant(2.0**position)), self.constant(0.5))
        return self.clip(self.op("Floor", scaled), -128, 127)

    def snap(self, source: str, position: int) -> str:
        return self.op("Mul", self.codes(source, position), self.constant(2.0**-position))


def activation_table(activation: Activation, fix: Fix) -> Array:
    """What the DPU's chain of nodes gives for each of its 256 inputs. Negative codes count from the end."""
    assert fix.before_activation is not None and fix.gate is not None

    def snap(values: Array, position: int) -> Array:
        result: Array = np.floor(values * 2.0**position + 0.5).clip(-128, 127) * 2.0**-position
        return result

    before = np.arange(256).astype(np.int8) * 2.0**-fix.before_activation
    gate = snap((before + 3).clip(0, 6) * (HARD_SIGMOID_GAIN / 6), fix.gate)
    return snap(before * gate, fix.output) if activation == HARD_SWISH else gate
