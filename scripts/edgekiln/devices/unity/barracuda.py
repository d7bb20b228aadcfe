"""ONNX that Barracuda 1.0 and later read correctly: opset 9, rank 4 throughout, and no Reshape or Transpose."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from edgekiln.errors import KilnError
from edgekiln.formats.onnx.writer import OnnxWriter
from edgekiln.model.activations import MISH
from edgekiln.model.graph import Model
from edgekiln.model.nodes import Conv, Node, Reorg, Shape, Slice, Upsample, Window
from edgekiln.model.passes.kernels import split_groups
from edgekiln.model.rewrite import Rewrite
from edgekiln.runtime.arrays import Array

_CHANNELS, _ROWS = 1, 2
_MISH_IS_LINEAR = 20.0  # from here on tanh(softplus(x)) is 1 in float32, and exp(x) is still far from overflowing


class BarracudaWriter(OnnxWriter):
    opset = 9
    ir_version = 4

    def node(self, node: Node, inputs: list[str]) -> str:
        if isinstance(node, Window) and node.stride[0] != node.stride[1]:
            raise KilnError(
                f"{self.model.where(node)}: stride_x={node.stride[1]} and stride_y={node.stride[0]} differ, and "
                "Barracuda would swap them. Use `device: unity-sentis`, or train with equal strides."
            )
        return super().node(node, inputs)

    def clip(self, source: str, low: float, high: float) -> str:
        return self.op("Clip", source, min=float(low), max=float(high))

    def softplus(self, source: str) -> str:
        """Right only as the input of Mish's Tanh, which hides the clipping."""
        grown = self.op("Exp", self.op("Clip", source, max=_MISH_IS_LINEAR))
        return self.op("Log", self.op("Add", grown, self.constant(np.ones((1, 1, 1, 1)))))

    def conv(self, node: Conv, source: str) -> str:
        if _multiplies_channels(node):
            repeated = np.arange(node.groups).repeat(len(node.weight) // node.groups)
            return super().conv(replace(node, groups=len(node.weight)), self._gather(source, repeated))
        if _has_wide_groups(node):
            parts = [
                self.conv(part, self._range(source, _CHANNELS, channels.start, channels.stop))
                for channels, part in split_groups(node)
            ]
            return self._join(parts, _CHANNELS)
        return super().conv(node, source)

    def upsample(self, node: Upsample, source: str) -> str:
        return self.op("Upsample", source, self.constant([1, 1, node.factor, node.factor]), mode="nearest")

    def slice(self, node: Slice, source: str) -> str:
        return self._range(source, _CHANNELS, node.start, node.stop)

    def reorg(self, node: Reorg, source: str) -> str:
        """Reorg only reorders the rows of space-to-depth's result. So stack those as channels, and pick from them."""
        blocks = self.op("SpaceToDepth", source, blocksize=node.factor)
        picks = _reorg_rows(node, self.model.shapes[node.inputs[0]])
        stack = self._join([self._range(blocks, _ROWS, row, row + 1) for row in range(len(picks))], _CHANNELS)
        return self._join([self._gather(stack, channels) for channels in picks], _ROWS)

    def _range(self, source: str, axis: int, start: int, stop: int) -> str:
        return self.op("Slice", source, axes=[axis], starts=[start], ends=[stop])

    def _gather(self, source: str, channels: Array) -> str:
        return self.op("Gather", source, self.constant(channels, np.int64), axis=_CHANNELS)

    def _join(self, sources: list[str], axis: int) -> str:
        return self.op("Concat", *sources, axis=axis) if len(sources) > 1 else sources[0]


def barracuda_rewrites(model: Model) -> list[Rewrite]:
    """What BarracudaWriter spells in another way. None of it changes the result or adds multiplications."""
    kinds: dict[str, tuple[str, Sequence[Node]]] = {
        "mish_without_softplus": (
            "Mish is written with Clip, Exp and Log, because Barracuda 1.0 has no Softplus.",
            [node for node in model.nodes if node.activation == MISH],
        ),
        "split_groups": (
            "Each group is a convolution of its own, because Barracuda takes any grouped one for depthwise.",
            [conv for conv in model.convs if _has_wide_groups(conv)],
        ),
        "repeat_channels": (
            "Channels are repeated before a depthwise convolution, because Barracuda has no channel multiplier.",
            [conv for conv in model.convs if _multiplies_channels(conv)],
        ),
        "reorg_by_rows": (
            "Reorg is SpaceToDepth and a Gather for each row, because Barracuda 1.0 reshapes in NHWC order.",
            [node for node in model.nodes if isinstance(node, Reorg)],
        ),
    }
    return [
        Rewrite(name, summary, tuple(node.name for node in nodes)) for name, (summary, nodes) in kinds.items() if nodes
    ]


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
