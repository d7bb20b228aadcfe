"""Average pools as depthwise convolutions.

The DPU's own pool divides only roughly, and must keep its input's fix position, on which a mean has few steps left.
A convolution does neither.
"""

from dataclasses import replace
from math import ceil, isqrt

import numpy as np

from edgekiln.devices.vitis.dpu import BANK_DEPTH
from edgekiln.devices.vitis.fit import DpuFit
from edgekiln.model.graph import Model
from edgekiln.model.nodes import AvgPool, Conv, GlobalAvgPool, Node, Pads, Shape, Slice
from edgekiln.model.passes.edit import each_node, substitute


def is_convolution(pool: AvgPool, source: Shape) -> bool:
    """Return whether every window is divided by the same number."""
    return pool.counts_pads or not any(pool.used_pads(source))


def convolve_averages(model: Model, fit: DpuFit) -> Model:
    def convolve(model: Model, node: Node) -> Model:
        source = model.shapes[node.inputs[0]]
        if isinstance(node, GlobalAvgPool):
            return substitute(model, {node.name: _global(node, source, fit)})
        if not (isinstance(node, AvgPool) and is_convolution(node, source)):
            return model
        conv = _sum(node, source.channels, node.span, node.size**-2)
        return substitute(model, {node.name: [replace(conv, stride=node.stride, pads=node.pads)]})

    return each_node(each_node(model, _slice_first), convolve)


def _slice_first(model: Model, pool: Node) -> Model:
    """Move the slices of a pool ahead of it, where the layer before can give them at no cost."""
    cuts = model.readers[pool.name]
    if not isinstance(pool, AvgPool) or not all(isinstance(cut, Slice) for cut in cuts):
        return model
    changes = {}
    for cut in cuts:
        ahead = replace(cut, name=f"{cut.name}_unpooled", inputs=pool.inputs)
        changes[cut.name] = [ahead, replace(pool, name=cut.name, inputs=(ahead.name,))]
    return substitute(model, changes)


def _global(pool: GlobalAvgPool, source: Shape, fit: DpuFit) -> list[Node]:
    """A map that is too large for one kernel is first shrunk by blocks. Zeros fill the last ones, and add nothing."""
    channels, height, width = source
    cells = max(BANK_DEPTH // ceil(channels / fit.dpu.channel_parallel), 4)
    size = min(isqrt(cells), fit.dpu.conv.stride)
    chain: list[Node] = []
    inputs, gain = pool.inputs, 1 / (height * width)
    while height * width > cells or max(height, width) > fit.dpu.conv.kernel:
        span = min(size, height), min(size, width)
        step = _sum(pool, channels, span, 1 / (span[0] * span[1]))
        pads = Pads(bottom=-height % span[0], right=-width % span[1])
        chain.append(replace(step, name=f"{pool.name}_step{len(chain)}", inputs=inputs, stride=(size, size), pads=pads))
        inputs, gain = (chain[-1].name,), gain * span[0] * span[1]
        height, width = ceil(height / size), ceil(width / size)
    return [*chain, replace(_sum(pool, channels, (height, width), gain), inputs=inputs)]


def _sum(pool: Node, channels: int, span: tuple[int, int], gain: float) -> Conv:
    weight, bias = np.full((channels, 1, *span), gain, np.float32), np.zeros(channels, np.float32)
    return Conv(name=pool.name, inputs=pool.inputs, weight=weight, bias=bias, groups=channels, line=pool.line)
