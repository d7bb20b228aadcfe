"""Gives channels a second copy, which can then take a second term of their activation.

The convolution that makes a channel gains an output, and those that read it gain an input, so no layer is added.
"""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from edgekiln.model.graph import Model
from edgekiln.model.nodes import Conv, Mul, Node, Slice
from edgekiln.quantize.statistics import Affine, ChannelStatistics, Statistics
from edgekiln.quantize.ties import PINNED, tie_count
from edgekiln.runtime.arrays import Array

_WIDEST_DENSE = 256
_BY_INPUTS = 0.5  # the share of a convolution's time that is not its activation's


def densified(conv: Conv) -> Conv:
    """Return a narrow depthwise convolution as a dense one, which can sum two copies. Any other stays as it is."""
    if not (conv.depthwise and len(conv.weight) == conv.groups <= _WIDEST_DENSE):
        return conv
    return replace(conv, weight=conv.weight * np.eye(conv.groups, dtype=np.float32)[:, :, None, None], groups=1)


def doubling_prices(
    model: Model, ties: Mapping[str, Array], swapped: Mapping[str, object], layer_times: Mapping[str, float]
) -> Array:
    """Return, for each tie, the time that a second copy adds, or infinity where the copies could not be summed.

    A layer's time is taken to grow in proportion to its outputs, and a convolution's to its inputs too.
    """
    prices, is_swapped = np.zeros(tie_count(ties)), np.zeros(tie_count(ties), bool)
    for node in model.nodes:
        time, results = layer_times.get(node.name, 0), ties[node.name]
        sources = np.concatenate([ties[name] for name in node.inputs])
        np.add.at(prices, results, time / len(results))
        if isinstance(node, Conv):
            is_swapped[results] |= node.name in swapped
            prices[results] += 0 if node.name in swapped else np.inf
            np.add.at(prices, sources, _BY_INPUTS * time / len(sources))
        is_nonlinear = not isinstance(node, Conv) and node.activation.kind != "linear"
        if is_nonlinear or isinstance(node, Mul) or (isinstance(node, Conv) and densified(node).groups > 1):
            prices[sources] = prices[results] = np.inf
    prices[~is_swapped] = prices[PINNED] = np.inf
    return prices


def widen(
    model: Model, stats: Statistics, origins: Mapping[str, Array], shares: Mapping[str, Array]
) -> tuple[Model, Statistics]:
    """Return a model that computes the same, with copies of channels that each carry a share of the original.

    For each tensor, `origins` has the old channel of each new one, in rising order.
    """

    def widened(node: Node) -> Node:
        rows, columns = origins[node.name], origins[node.inputs[0]]
        if isinstance(node, Slice):
            start, stop = np.searchsorted(columns, [node.start, node.stop]).tolist()
            return replace(node, start=start, stop=stop)
        if not isinstance(node, Conv) or (
            node.groups > 1 and (len(rows), len(columns)) == (len(node.weight), model.shapes[node.inputs[0]].channels)
        ):
            return node
        node = densified(node)
        weight = node.weight[rows][:, columns] * shares[node.inputs[0]].astype(np.float32)[:, None, None]
        return replace(node, weight=weight, bias=node.bias[rows])

    channels = {}
    for name, old in stats.channels.items():
        copy, gain = ChannelStatistics(*(field[origins[name]] for field in old)), shares[name] ** 2
        channels[name] = copy._replace(cost_before=copy.cost_before * gain, cost_after=copy.cost_after * gain)
    targets = {
        name: Affine(old.gain[origins[name]], old.shift[origins[name]], origins[name])
        for name, old in stats.targets.items()
    }
    return replace(model, nodes=tuple(map(widened, model.nodes))), replace(stats, channels=channels, targets=targets)
