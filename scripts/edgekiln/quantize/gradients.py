"""A backward pass, which tells how much an error in each channel of each layer changes the detections."""

from collections.abc import Callable, Iterator, Mapping
from typing import Any

import numpy as np

from edgekiln.model import nodes
from edgekiln.model.activations import LINEAR, Activation
from edgekiln.model.graph import INPUT, Model
from edgekiln.model.nodes import Shape
from edgekiln.runtime.arrays import Array


def backward(model: Model, raw: Mapping[str, Array], seeds: Mapping[str, Array]) -> Iterator[tuple[str, Array, Array]]:
    """Yield each node's name, and the gradient before and after its activation, last node first.

    `raw` holds every tensor before its activation, and `seeds` the gradient at each head.
    """

    def value(name: str) -> Array:
        return raw[name] if name == INPUT else model.by_name[name].activation(raw[name])

    pending = dict(seeds)
    for node in reversed(model.nodes):
        after = pending.pop(node.name) if node.name in pending else np.zeros_like(raw[node.name])
        before = after if node.activation == LINEAR else after * slope(node.activation, raw[node.name])
        yield node.name, before, after
        read = value if isinstance(node, nodes.MaxPool | nodes.Mul) else raw.__getitem__  # others need only shapes
        for name, gradient in zip(node.inputs, _BACK[type(node)](node, before, *map(read, node.inputs)), strict=True):
            pending[name] = pending[name] + gradient if name in pending else gradient


def slope(activation: Activation, values: Array) -> Array:
    if activation.kind in ("leaky", "relu"):
        return np.maximum(values > 0, np.float32(activation.slope))
    result: Array = (activation(values + 2**-6) - activation(values - 2**-6)) * 2**5
    return result


def _padded(node: nodes.Window, source: Array, fill: float) -> Array:
    top, left, bottom, right = node.pads
    return np.pad(source, ((0, 0), (top, bottom), (left, right)), constant_values=fill)


def _cropped(node: nodes.Window, padded: Array, source: Array) -> Array:
    return padded[:, node.pads.top :, node.pads.left :][:, : source.shape[1], : source.shape[2]]


def _taps(node: nodes.Window, padded: Array, like: Array, step: int = 1) -> Iterator[Array]:
    """Views of what each cell of the window sees."""
    for y in range(0, node.span[0], step):
        for x in range(0, node.span[1], step):
            yield padded[:, y :: node.stride[0], x :: node.stride[1]][:, : like.shape[1], : like.shape[2]]


def _conv(node: nodes.Conv, gradient: Array, source: Array) -> list[Array]:
    weight = node.weight.reshape(node.groups, len(node.weight) // node.groups, -1).transpose(0, 2, 1)
    flat = gradient.reshape(node.groups, weight.shape[2], -1)
    spread = (weight * flat if weight.shape[2] == 1 else weight @ flat).reshape(len(source), -1, *gradient.shape[1:])
    total = _padded(node, np.zeros_like(source), 0)
    for index, tap in enumerate(_taps(node, total, gradient, node.dilation)):
        tap += spread[:, index]
    return [_cropped(node, total, source)]


def _max_pool(node: nodes.MaxPool, gradient: Array, source: Array) -> list[Array]:
    padded = _padded(node, source, -np.inf)
    best = np.full_like(gradient, -np.inf)
    for tap in _taps(node, padded, gradient):
        np.maximum(best, tap, out=best)
    total, left = np.zeros_like(padded), gradient.copy()
    for tap, into in zip(_taps(node, padded, gradient), _taps(node, total, gradient), strict=True):
        won = left * (tap == best)
        into += won
        left -= won
    return [_cropped(node, total, source)]


def _upsample(node: nodes.Upsample, gradient: Array, source: Array) -> list[Array]:
    return [gradient.reshape(len(source), source.shape[1], node.factor, -1, node.factor).sum(axis=(2, 4))]


def _slice(node: nodes.Slice, gradient: Array, source: Array) -> list[Array]:
    return [np.pad(gradient, ((node.start, len(source) - node.stop), (0, 0), (0, 0)))]


def _mul(_: nodes.Mul, gradient: Array, first: Array, second: Array) -> list[Array]:
    broadcast = tuple(axis for axis, size in enumerate(second.shape) if size == 1)
    return [gradient * second, (gradient * first).sum(axis=broadcast, keepdims=True)]


def _reorg(node: nodes.Reorg, gradient: Array, source: Array) -> list[Array]:
    view = node.view(Shape(*source.shape))
    moved = gradient.reshape([view[axis] for axis in node.ORDER])
    return [moved.transpose(np.argsort(node.ORDER)).reshape(source.shape)]


_BACK: dict[type[nodes.Node], Callable[..., Any]] = {
    nodes.Conv: _conv,
    nodes.MaxPool: _max_pool,
    nodes.GlobalAvgPool: lambda _, gradient, source: [np.broadcast_to(gradient / source[0].size, source.shape)],
    nodes.Upsample: _upsample,
    nodes.Concat: lambda _, gradient, *sources: np.split(gradient, np.cumsum([len(part) for part in sources[:-1]])),
    nodes.Slice: _slice,
    nodes.Add: lambda _, gradient, *sources: [gradient, gradient],
    nodes.Mul: _mul,
    nodes.Activate: lambda _, gradient, source: [gradient],
    nodes.Reorg: _reorg,
}
