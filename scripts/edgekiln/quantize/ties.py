"""Which channels can be rescaled, which must be rescaled together, and the rescaling itself."""

from collections.abc import Iterable, Mapping
from dataclasses import replace

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from edgekiln.model.activations import Activation
from edgekiln.model.graph import INPUT, Model
from edgekiln.model.nodes import Concat, Conv, Gain, Grid, Node, Slice
from edgekiln.quantize.statistics import Affine, ChannelStatistics, Statistics
from edgekiln.runtime.arrays import Array

PINNED = 0  # the tie of all channels that must keep their scale


def scales_freely(activation: Activation) -> bool:
    return activation.kind in ("linear", "relu", "leaky")


def channel_ties(model: Model, also_free: Iterable[str] = ()) -> dict[str, Array]:
    """For each tensor, the number of each channel's tie. The channels of one tie share one gain.

    `also_free` names convolutions whose outputs can be rescaled whatever their activation is now.
    """
    free = set(also_free)
    ids = {INPUT: np.full(model.spec.channels, PINNED)}
    count = 1
    links: list[Array] = []

    def link(first: Array, second: Array | int) -> None:
        links.append(np.stack(np.broadcast_arrays(first, second)))

    for node in model.nodes:
        sources, channels = [ids[name] for name in node.inputs], model.shapes[node.name].channels
        if node.gain is Gain.ABSORBS:
            ids[node.name], count = np.arange(count, count + channels), count + channels
        elif node.gain is Gain.BLOCKS:
            ids[node.name] = np.full(channels, PINNED)
            link(np.concatenate(sources), PINNED)
        else:
            ids[node.name] = carried(node, sources)
        if node.gain in (Gain.COMMUTES_IF_EQUAL, Gain.COMMUTES_WITH_FIRST):
            for other in sources[1:]:
                link(other, sources[0] if node.gain is Gain.COMMUTES_IF_EQUAL else PINNED)
        if node.name in model.outputs or not (scales_freely(node.activation) or node.name in free):
            link(ids[node.name], PINNED)
    pairs = np.hstack(links)
    _, ties = connected_components(coo_array((np.ones(pairs.shape[1]), tuple(pairs)), (count, count)), directed=False)
    return {name: ties[numbers] for name, numbers in ids.items()}


def tie_count(ties: Mapping[str, Array]) -> int:
    return 1 + max(int(tie.max()) for tie in ties.values())


def carried(node: Node, sources: list[Array]) -> Array:
    """Carry one value a channel through a node that leaves its first input's channels apart."""
    if isinstance(node, Concat):
        return np.concatenate(sources)
    return sources[0][node.start : node.stop] if isinstance(node, Slice) else sources[0]


def shared_grids(model: Model, *kinds: Grid) -> dict[str, str]:
    """For each tensor, the first of those that it shares a grid with through nodes with these kinds of grid."""
    order = {name: place for place, name in enumerate(model.shapes)}
    grids = {name: name for name in order}
    for node in model.nodes:
        if node.grid in kinds:
            joined = {grids[name] for name in (*node.inputs, node.name)}
            first = min(joined, key=order.__getitem__)
            grids = {name: first if grid in joined else grid for name, grid in grids.items()}
    return grids


def recode(
    model: Model, stats: Statistics, after: Mapping[str, Affine], before: Mapping[str, Affine]
) -> tuple[Model, Statistics]:
    """Change what tensors hold, and let the convolutions that read them undo it.

    `after` is the change of every tensor. `before` is the change ahead of an activation, where that is another.
    """
    inner = {**after, **before}
    nodes = [
        _recoded(node, after[node.inputs[0]], inner[node.name]) if isinstance(node, Conv) else node
        for node in model.nodes
    ]
    channels = {
        name: ChannelStatistics(
            inner[name](old.low),
            inner[name](old.high),
            old.variance * after[name].gain ** 2,
            old.cost_before / inner[name].gain ** 2,
            old.cost_after / after[name].gain ** 2,
            np.abs(after[name](old.tail)),
        )
        for name, old in stats.channels.items()
    }
    targets = {
        name: old._replace(gain=inner[name].gain * old.gain, shift=inner[name](old.shift))
        for name, old in stats.targets.items()
    }
    return replace(model, nodes=tuple(nodes)), replace(stats, channels=channels, targets=targets)


def rescale(model: Model, stats: Statistics, gains: Mapping[str, Array]) -> tuple[Model, Statistics]:
    """Multiply each tensor's channels by gains that respect their ties. The heads do not change."""
    return recode(model, stats, {name: Affine(gain, np.zeros_like(gain)) for name, gain in gains.items()}, {})


def _recoded(conv: Conv, source: Affine, result: Affine) -> Conv:
    weight = conv.weight.reshape(conv.groups, len(conv.weight) // conv.groups, conv.weight.shape[1], -1)
    weight = weight / source.gain.astype(np.float32).reshape(conv.groups, 1, -1, 1)
    bias = conv.bias - (weight.sum(axis=3) @ source.shift.reshape(conv.groups, -1, 1)).ravel()
    weight *= result.gain.astype(np.float32).reshape(conv.groups, -1, 1, 1)
    return replace(conv, weight=weight.reshape(conv.weight.shape), bias=result(bias).astype(np.float32))
