"""The rewrites that both of Unity's runtimes need, and the record of those that a file got."""

import math
from collections.abc import Sequence
from functools import reduce

import numpy as np

from edgekiln.devices.unity.windows import taps
from edgekiln.formats.onnx.writer import OnnxWriter
from edgekiln.model.graph import Model
from edgekiln.model.nodes import AvgPool, Conv, ConvTranspose, Pads, Shape
from edgekiln.model.rewrite import Rewrite
from edgekiln.runtime.arrays import Array

CHANNELS, ROWS, COLUMNS = 1, 2, 3


class RewritingWriter(OnnxWriter):
    """Each rewrite is exact but for rounding. `summaries` has a sentence for each, in the order of the record."""

    summaries: dict[str, str]

    def __init__(self, model: Model) -> None:
        super().__init__(model)
        self._rewritten: dict[str, dict[str, int]] = {}

    def note(self, rewrite: str, added_operations: int = 0) -> None:
        """Record that the node which is being written gets a rewrite."""
        nodes = self._rewritten.setdefault(rewrite, {})
        nodes[self._scope] = nodes.get(self._scope, 0) + added_operations

    @property
    def rewrites(self) -> list[Rewrite]:
        return [
            Rewrite(name, summary, tuple(nodes), added_operations=sum(nodes.values()))
            for name, summary in self.summaries.items()
            if (nodes := self._rewritten.get(name))
        ]

    def gather(self, source: str, axis: int, cells: Array) -> str:
        return self.op("Gather", source, self.constant(cells, np.int64), axis=axis)

    def cut(self, source: str, axis: int, start: int, stop: int) -> str:
        return self.op("Slice", source, *(self.constant([value], np.int64) for value in (start, stop, axis)))

    def join(self, sources: Sequence[str], axis: int) -> str:
        return self.op("Concat", *sources, axis=axis) if len(sources) > 1 else sources[0]

    def take(self, source: str, axis: int, cells: Array, size: int) -> str:
        """Pick cells along an axis of that size, with the cheapest operator that can."""
        if (np.diff(cells) != 1).any():
            return self.gather(source, axis, cells)
        return source if len(cells) == size else self.cut(source, axis, int(cells[0]), int(cells[-1]) + 1)

    def resample(self, source: str, weights: Sequence[Array], is_max: bool = False) -> str:
        """Give each row, and then each column, the weighted sum or the maximum of some others."""
        self.note("resample_by_taps")
        for axis, matrix in zip((ROWS, COLUMNS), weights, strict=True):
            terms = []
            for cells, gains in taps(matrix):
                term, along = self.take(source, axis, cells, matrix.shape[1]), (-1, 1) if axis == ROWS else (1, -1)
                is_plain = is_max or (gains == 1).all()
                terms.append(term if is_plain else self.op("Mul", term, self.constant(gains.reshape(1, 1, *along))))
            source = reduce(lambda first, second: self.op("Max" if is_max else "Add", first, second), terms)
        return source

    def avg_pool(self, node: AvgPool, source: str) -> str:
        if not (node.counts_pads and any(node.pads)):
            return self.op("AveragePool", source, kernel_shape=node.span, strides=node.stride, pads=node.pads)
        self.note("mean_by_convolution")
        channels = self.model.shapes[node.name].channels
        weight, bias = np.full((channels, 1, *node.span), node.size**-2.0), np.zeros(channels)
        mean = Conv(name="", inputs=(), weight=weight, bias=bias, groups=channels, stride=node.stride, pads=node.pads)
        return self.conv(mean, source)

    def sub_pixel(self, node: ConvTranspose, source: str, before: Shape) -> str:
        """Write a transposed convolution as a plain one with channels for each place in a block, and DepthToSpace."""
        after, block = node.shape(before), max(node.stride)
        conv = _sub_pixel_conv(node, before)
        blocks = conv.shape(before)
        extra = conv.weight.size * blocks.height * blocks.width - node.weight.size * before.height * before.width
        self.note("sub_pixel_convolution", 2 * extra)
        by_place = np.arange(blocks.channels).reshape(node.groups, block**2, -1).transpose(1, 0, 2).ravel()
        result = self.take(self.conv(conv, source), CHANNELS, by_place, blocks.channels)
        result = self.op("DepthToSpace", result, blocksize=block) if block > 1 else result
        for axis, stride, skipped in zip((ROWS, COLUMNS), node.stride, node.pads[:2], strict=True):
            whole, place = np.divmod(skipped + np.arange(after[axis - 1]), stride)
            result = self.take(result, axis, whole * block + place, blocks[axis - 1] * block)
        return result


def _sub_pixel_conv(node: ConvTranspose, before: Shape) -> Conv:
    """Return the convolution whose channels are, for each group, the rows and columns of a block and the outputs."""
    (inputs, outputs, *kernel), block, after = node.weight.shape, max(node.stride), node.shape(before)
    reach = [math.ceil(side / stride) for side, stride in zip(kernel, node.stride, strict=True)]
    weight = np.zeros((node.groups, block, block, outputs, inputs // node.groups, *reach), np.float32)
    by_group = node.weight.reshape(node.groups, -1, outputs, *kernel).swapaxes(1, 2)
    for y, x in np.ndindex(*kernel):
        (up, row), (back, column) = divmod(y, node.stride[0]), divmod(x, node.stride[1])
        weight[:, row, column, :, :, -1 - up, -1 - back] = by_group[..., y, x]
    trailing = (
        max(math.ceil((skipped + wanted) / stride) - size, 0)
        for skipped, wanted, stride, size in zip(node.pads[:2], after[1:], node.stride, before[1:], strict=True)
    )
    return Conv(
        name=node.name,
        inputs=node.inputs,
        weight=weight.reshape(-1, *weight.shape[4:]),
        bias=np.tile(node.bias.reshape(node.groups, outputs), block**2).ravel(),
        groups=node.groups,
        pads=Pads(reach[0] - 1, reach[1] - 1, *trailing),
    )
