"""ONNX that Barracuda 1.0 and later read correctly: opset 9, rank 4 throughout, and no Transpose."""

import math
from dataclasses import replace

import numpy as np
import onnx
from onnx import TensorProto, helper

from edgekiln.devices.unity.lowering.translate import translate
from edgekiln.devices.unity.lowering.views import Views, as_output
from edgekiln.devices.unity.rewriting import CHANNELS, COLUMNS, ROWS, RewritingWriter
from edgekiln.errors import KilnError
from edgekiln.formats.onnx.carried import TAIL
from edgekiln.model.activations import HARD_SIGMOID, LINEAR, Activation
from edgekiln.model.graph import Tail
from edgekiln.model.nodes import Conv, ConvTranspose, Node, Opaque, Reorg, Resize, Shape, Slice, Upsample, Window
from edgekiln.model.passes.kernels import split_groups
from edgekiln.runtime.arrays import Array

_MISH_IS_LINEAR = 20.0  # from here on tanh(softplus(x)) is 1 in float32, and exp(x) is still far from overflowing


class BarracudaWriter(RewritingWriter):
    opset = 9
    ir_version = 4
    summaries = {  # noqa: RUF012
        "mish_without_softplus": "Mish is written with Clip, Exp and Log, because Barracuda 1.0 has no Softplus.",
        "split_groups": "Each group is a convolution of its own, because Barracuda takes any grouped one for "
        "depthwise.",
        "repeat_channels": "Channels are repeated before a depthwise convolution, because Barracuda has no channel "
        "multiplier.",
        "reorg_by_rows": "Reorg is SpaceToDepth and a Gather for each row, because Barracuda 1.0 reshapes in NHWC "
        "order.",
        "hard_sigmoid_by_clip": "Hard-sigmoid and hard-swish are written with Mul, Add and Clip, because Barracuda 1.0 "
        "has no HardSigmoid.",
        "equal_strides": "A window with two different strides takes equal steps, and a Gather drops the extra cells, "
        "because Barracuda swaps the strides.",
        "mean_by_convolution": "An average pool that counts its padding is a depthwise convolution, because Barracuda "
        "never counts it.",
        "sub_pixel_convolution": "A transposed convolution is a plain one and DepthToSpace, because Barracuda's own "
        "needs equal strides, even padding and no groups.",
        "resample_by_taps": "A resize or a pool is a sum or a maximum of Gathers, because Barracuda ignores most of "
        "their modes.",
        "rank_4_operators": "The model's other operators are written with rank-4 tensors and no Transpose, because "
        "Barracuda keeps tensors as NHWC.",
    }

    def node(self, node: Node, inputs: list[str]) -> str:
        if not isinstance(node, Window) or node.stride[0] == node.stride[1]:
            return super().node(node, inputs)
        if node.line:
            raise KilnError(
                f"{self.model.where(node)}: stride_x={node.stride[1]} and stride_y={node.stride[0]} differ, and "
                "Barracuda would swap them. Use `device: unity-sentis`, or train with equal strides."
            )
        return self.activate(node.activation, self._with_equal_strides(node, inputs[0]))

    def activate(self, activation: Activation, source: str) -> str:
        if activation != HARD_SIGMOID:
            return super().activate(activation, source)
        self.note("hard_sigmoid_by_clip")
        slope, middle = (self.constant(np.full((1, 1, 1, 1), value)) for value in (1 / 6, 0.5))
        return self.clip(self.op("Add", self.op("Mul", source, slope), middle), 0, 1)

    def clip(self, source: str, low: float, high: float) -> str:
        return self.op("Clip", source, min=float(low), max=float(high))

    def cut(self, source: str, axis: int, start: int, stop: int) -> str:
        return self.op("Slice", source, axes=[axis], starts=[start], ends=[stop])

    def softplus(self, source: str) -> str:
        """Right only as the input of Mish's Tanh, which hides the clipping."""
        self.note("mish_without_softplus")
        grown = self.op("Exp", self.op("Clip", source, max=_MISH_IS_LINEAR))
        return self.op("Log", self.op("Add", grown, self.constant(np.ones((1, 1, 1, 1)))))

    def conv(self, node: Conv, source: str) -> str:
        if _multiplies_channels(node):
            self.note("repeat_channels")
            repeated = np.arange(node.groups).repeat(len(node.weight) // node.groups)
            return super().conv(replace(node, groups=len(node.weight)), self.gather(source, CHANNELS, repeated))
        if _has_wide_groups(node):
            self.note("split_groups")
            parts = [
                self.conv(part, self.cut(source, CHANNELS, channels.start, channels.stop))
                for channels, part in split_groups(node)
            ]
            return self.join(parts, CHANNELS)
        return super().conv(node, source)

    def conv_transpose(self, node: ConvTranspose, source: str) -> str:
        return self.sub_pixel(node, source, self.model.shapes[node.inputs[0]])

    def upsample(self, node: Upsample, source: str) -> str:
        return self.op("Upsample", source, self.constant([1, 1, node.factor, node.factor]), mode="nearest")

    def resize(self, node: Resize, source: str) -> str:
        """At opset 9, Barracuda and onnxruntime place the samples of a linear Upsample differently."""
        _, height, width = self.model.shapes[node.inputs[0]]
        return self.resample(source, (node.matrix(height, node.height), node.matrix(width, node.width)))

    def slice(self, node: Slice, source: str) -> str:
        return self.cut(source, CHANNELS, node.start, node.stop)

    def reorg(self, node: Reorg, source: str) -> str:
        """Reorg only reorders the rows of space-to-depth's result. So stack those as channels, and pick from them."""
        self.note("reorg_by_rows")
        blocks = self.op("SpaceToDepth", source, blocksize=node.factor)
        picks = _reorg_rows(node, self.model.shapes[node.inputs[0]])
        stack = self.join([self.cut(blocks, ROWS, row, row + 1) for row in range(len(picks))], CHANNELS)
        return self.join([self.gather(stack, CHANNELS, channels) for channels in picks], ROWS)

    def opaque(self, node: Opaque, *sources: str) -> str:
        self.note("rank_4_operators")
        views = Views(self)
        (result,) = translate(views, onnx.load_from_string(node.onnx), sources)
        return views.view(result, (1, *node.result))

    def tail(self, tail: Tail) -> None:
        """Each output keeps its order of values, and gets four axes."""
        self._scope, self._count = TAIL, 0
        self.note("rank_4_operators")
        views = Views(self)
        results = translate(views, onnx.load_from_string(tail.onnx), tail.inputs)
        for result, name in zip(results, self.model.spec.tensors, strict=True):
            shape = as_output(result.shape)
            self._name(self.op("Identity", views.view(result, shape)), name)
            self.proto.graph.output.append(helper.make_tensor_value_info(name, TensorProto.FLOAT, shape))

    def _with_equal_strides(self, node: Window, source: str) -> str:
        step = math.gcd(*node.stride)
        dense, before = replace(node, stride=(step, step), activation=LINEAR), self.model.shapes[node.inputs[0]]
        made, wanted = dense.shape(before), node.shape(before)
        extra = made.height * made.width - wanted.height * wanted.width
        self.note("equal_strides", 2 * extra * node.weight.size if isinstance(node, Conv) else 0)
        result = self.node(dense, [source])
        for axis, stride in zip((ROWS, COLUMNS), node.stride, strict=True):
            result = self.take(result, axis, np.arange(wanted[axis - 1]) * stride // step, made[axis - 1])
        return result


def _multiplies_channels(conv: Conv) -> bool:
    return conv.depthwise and len(conv.weight) > conv.groups


def _has_wide_groups(conv: Conv) -> bool:
    return conv.groups > 1 and not conv.depthwise


def _reorg_rows(node: Reorg, source: Shape) -> Array:
    """For each row and channel of the result, where it is in the stack of space-to-depth's rows."""
    result = node.shape(source)
    cells = np.arange(np.prod(source)).reshape(node.view(source)).transpose(node.ORDER).reshape(result)
    first = cells[:, :, 0].T  # of each row
    channel, y, x = first // (source.height * source.width), first // source.width % source.height, first % source.width
    block = y % node.factor * node.factor + x % node.factor
    rows: Array = y // node.factor * result.channels + block * source.channels + channel
    return rows
