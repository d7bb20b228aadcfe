"""The fixed-point simulation in onnxruntime's integer kernels, which are exact and several times as quick.

A tensor is NHWC, and holds each int8 code plus 128 as a uint8. A node that has no integer form here is computed by
`FixedWriter`, which is also what the tests hold this module to.
"""

from collections.abc import Callable, Sequence
from functools import cache

import numpy as np
import onnx
from onnx import TensorProto, helper

from edgekiln.formats.onnx.fixed import FixedWriter, activation_table
from edgekiln.formats.onnx.session import open_session
from edgekiln.model.activations import HARD_SIGMOID, HARD_SWISH, LINEAR, RELU
from edgekiln.model.fixed import FixedModel
from edgekiln.model.graph import INPUT
from edgekiln.model.nodes import Add, Concat, Conv, MaxPool, Node, Upsample
from edgekiln.runtime.arrays import Array, Network
from edgekiln.runtime.tasks.pictures import to_fixed

_CONTRIB = "com.microsoft"
_ZERO = 128
_LONGEST_SHIFT = 14  # beyond it, float32 cannot tell a tie from the sum just under it
_UPWARD = 1 + 2.0**-23  # the kernels round ties to even. This takes a positive tie past the middle


def fixed_network(fixed: FixedModel) -> Network:
    """A function from prepared pixels to the heads, as real numbers on their grids."""
    outputs = fixed.model.outputs
    run, steps = fixed_part(fixed, [INPUT], outputs), [np.float32(2.0 ** -fixed.fixes[name].output) for name in outputs]

    def network(pixels: Array) -> list[Array]:
        results = run([to_fixed(pixels, fixed.fixes[INPUT].output)])
        return [
            np.multiply(codes.transpose(2, 0, 1), step, order="C") for codes, step in zip(results, steps, strict=True)
        ]

    return network


def fixed_part(
    fixed: FixedModel, inputs: Sequence[str], outputs: Sequence[str]
) -> Callable[[Sequence[Array]], list[Array]]:
    """A function from some tensors to later ones, all as int8 and height x width x channels."""
    needed, nodes = set(outputs), list[Node]()
    for node in reversed(fixed.model.nodes):
        if node.name in needed and node.name not in inputs:
            needed.update(node.inputs)
            nodes.insert(0, node)
    return run_nodes(fixed, inputs, nodes, outputs)


def run_nodes(
    fixed: FixedModel, inputs: Sequence[str], nodes: Sequence[Node], outputs: Sequence[str]
) -> Callable[[Sequence[Array]], list[Array]]:
    session = open_session(_IntegerWriter(fixed).build_part(inputs, nodes, outputs))

    def run(codes: Sequence[Array]) -> list[Array]:
        feeds = {name: (each.view(np.uint8) ^ _ZERO)[None] for name, each in zip(inputs, codes, strict=True)}
        return [(result[0] ^ _ZERO).view(np.int8) for result in session.run(None, feeds)]

    return run


@cache
def _signed_weights_are_exact() -> bool:
    """Without VNNI, an x86 CPU adds pairs of such products in 16 bits, which saturate. Unsigned ones never do."""
    text = """<ir_version: 7, opset_import: ["": 13]>
        g (uint8[4, 64] a, int8[64, 16] b) => (int32[4, 16] c) {c = MatMulInteger(a, b)}"""
    feeds = {"a": np.full((4, 64), 255, np.uint8), "b": np.full((64, 16), 127, np.int8)}
    return bool((open_session(onnx.parser.parse_model(text)).run(None, feeds)[0] == 64 * 255 * 127).all())


class _IntegerWriter(FixedWriter):
    def __init__(self, fixed: FixedModel) -> None:
        super().__init__(fixed)
        self.proto.opset_import.add(domain=_CONTRIB, version=1)

    def declare(self, name: str) -> onnx.ValueInfoProto:
        channels, height, width = self.model.shapes[name]
        return helper.make_tensor_value_info(name, TensorProto.UINT8, [1, height, width, channels])

    def node(self, node: Node, inputs: list[str]) -> str:
        position, given = self.fixes[node.name].output, [self.fixes[name].output for name in node.inputs]
        if isinstance(node, Conv) and (result := self._convolve(node, inputs[0], given[0])):
            return result
        if set(given) == {position} and node.activation == LINEAR and (result := self._move(node, inputs)):
            return result
        values = [self.op("DequantizeLinear", name, *self._grid(at)) for name, at in zip(inputs, given, strict=True)]
        if isinstance(node, Add) and node.activation in (LINEAR, RELU) and max(given) - position < _LONGEST_SHIFT:
            total = self.activate(node.activation, self.op("Add", *values))
            total = self.op("Add", total, self.constant(2.0 ** -(max(*given, position) + 2)))  # no tie is left
        else:
            planes = [self.op("Transpose", name, perm=[0, 3, 1, 2]) for name in values]
            total = self.op("Transpose", super().node(node, planes), perm=[0, 2, 3, 1])
        return self.op("QuantizeLinear", total, *self._grid(position))

    def _grid(self, position: int) -> tuple[str, str]:
        return self.constant(2.0**-position), self.constant(_ZERO, np.uint8)

    def _move(self, node: Node, inputs: list[str]) -> str | None:
        if isinstance(node, Concat):
            return self.op("Concat", *inputs, axis=3)
        if isinstance(node, MaxPool) and max(node.pads) < node.size:
            window = {"kernel_shape": node.span, "strides": node.stride, "pads": node.pads}
            return self.op("NhwcMaxPool", inputs[0], domain=_CONTRIB, **window)
        if isinstance(node, Upsample):
            result = inputs[0]
            for axis in (2, 1):
                cells = np.arange(self.model.shapes[node.name][axis]) // node.factor
                result = self.op("Gather", result, self.constant(cells, np.int64), axis=axis)
            return result
        return None

    def _convolve(self, conv: Conv, source: str, given: int) -> str | None:
        fix = self.fixes[conv.name]
        if fix.weight is None:  # a head that is yet to be split
            return None
        position = fix.output if fix.before_activation is None else fix.before_activation
        shift, bias = fix.weight + given - position, conv.bias.astype(np.float64) * 2.0 ** (fix.weight + given)
        if fix.padded is not None or not 0 < shift <= _LONGEST_SHIFT or np.abs(bias).max() >= 2**23:
            return None
        weight, one, zero = np.rint(conv.weight * np.float32(2.0**fix.weight)), *self._grid(0)
        if conv.activation.kind == "leaky":
            return self._multiply(conv, source, weight, shift, bias) if conv.groups == 1 else None
        codes = self.op(
            "QLinearConv",
            *(source, one, zero),
            *self._weights(weight, 2.0**-shift * _UPWARD),
            *(one, self.constant(0, np.uint8), self.constant(np.floor(bias) + (_ZERO << shift), np.int32)),
            domain=_CONTRIB,
            channels_last=1,
            strides=conv.stride,
            pads=conv.pads,
            dilations=[conv.dilation] * 2,
            group=conv.groups,
        )
        if conv.activation == LINEAR:
            return codes
        if conv.activation in (HARD_SWISH, HARD_SIGMOID):
            table = np.roll(activation_table(conv.activation, fix), _ZERO) * 2.0**fix.output + _ZERO
            flat = self.op("Reshape", self.op("Cast", codes, to=TensorProto.INT32), self.constant([-1], np.int64))
            return self._as_map(conv, self.op("GatherElements", self.constant(table, np.uint8), flat))
        highest = min(_ZERO + np.floor(conv.activation(np.array([2.0**15]))[0] * 2.0**position + 0.5), 255)
        return self.op("Clip", codes, self.constant(_ZERO, np.uint8), self.constant(highest, np.uint8))

    def _multiply(self, conv: Conv, source: str, weight: Array, shift: int, bias: Array) -> str:
        """Leaky comes before the rounding, so it needs the sums themselves, which only a matrix product gives."""
        (top, left, bottom, right), (_, height, width) = conv.pads, self.model.shapes[conv.name]
        one, zero = self._grid(0)
        if any(conv.pads):
            source = self.op("Pad", source, self.constant([0, top, left, 0, 0, bottom, right, 0], np.int64), zero)
        if conv.span != (1, 1) or conv.stride != (1, 1):
            channels, rows, columns = np.add(self.model.shapes[conv.inputs[0]], (0, top + bottom, left + right))
            down, across = (np.arange(0, span, conv.dilation) for span in conv.span)
            corners = np.add.outer(np.arange(height) * conv.stride[0] * columns, np.arange(width) * conv.stride[1])
            places = np.add.outer(corners, np.add.outer(down * columns, across))
            cells = self.op("Reshape", source, self.constant([rows * columns, channels], np.int64))
            source = self.op("Gather", cells, self.constant(places, np.int32))
        patches = self.op("Reshape", source, self.constant([height * width, -1], np.int64))
        matrix, step, offset = self._weights(weight.transpose(2, 3, 1, 0).reshape(-1, len(weight)), 2.0**-shift)
        total = self.op(
            "MatMulIntegerToFloat",
            patches,
            matrix,
            one,
            step,
            zero,
            offset,
            self.constant(bias * 2.0**-shift),
            domain=_CONTRIB,
        )
        rounded = self.op("Floor", self.op("Add", self.activate(conv.activation, total), self.constant(0.5)))
        return self._as_map(conv, self.op("QuantizeLinear", rounded, one, zero))

    def _weights(self, codes: Array, step: float) -> tuple[str, str, str]:
        offset, kind = (0, np.int8) if _signed_weights_are_exact() else (_ZERO, np.uint8)
        return self.constant(codes + offset, kind), self.constant(step), self.constant(offset, kind)

    def _as_map(self, node: Node, source: str) -> str:
        channels, height, width = self.model.shapes[node.name]
        return self.op("Reshape", source, self.constant([1, height, width, channels], np.int64))
