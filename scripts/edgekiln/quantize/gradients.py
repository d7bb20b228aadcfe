"""A backward pass, which tells how much an error in each channel of each layer changes the results."""

from collections.abc import Callable, Iterator, Mapping
from functools import lru_cache
from typing import Any

import numpy as np
import onnx
from numpy.lib.stride_tricks import sliding_window_view
from onnxruntime import InferenceSession

from edgekiln.formats.onnx.session import open_session
from edgekiln.model import nodes
from edgekiln.model.activations import HARD_SWISH, LINEAR, Activation
from edgekiln.model.graph import INPUT, Model
from edgekiln.model.nodes import Shape
from edgekiln.runtime.arrays import Array

_BANDS = 8  # of an opaque node's input channels: enough to tell queries, keys and values apart
_NUDGE = 0.01  # of their deviation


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
        if node.inputs == (INPUT,):
            continue
        read = (
            value if isinstance(node, nodes.MaxPool | nodes.Mul | nodes.Opaque) else raw.__getitem__
        )  # others need only shapes
        for name, gradient in zip(node.inputs, _BACK[type(node)](node, before, *map(read, node.inputs)), strict=True):
            pending[name] = pending[name] + gradient if name in pending else gradient


def slope(activation: Activation, values: Array) -> Array:
    if activation.kind in ("leaky", "relu"):
        return np.maximum(values > 0, np.float32(activation.slope))
    result: Array
    if activation == HARD_SWISH:
        result = (values * (1 / 3) + 0.5) * (np.abs(values) < 3) + (values >= 3)
    else:
        result = (activation(values + 2**-6) - activation(values - 2**-6)) * 2**5
    return result


def weight_gradient(node: nodes.Conv, gradient: Array, source: Array) -> Array:
    """From the gradient before the activation, and the convolution's input."""
    windows = sliding_window_view(_padded(node, source, 0), node.span, (1, 2))
    taps = windows[:, :: node.stride[0], :: node.stride[1], :: node.dilation, :: node.dilation]
    seen = taps.transpose(0, 3, 4, 1, 2).reshape(node.groups, -1, gradient[0].size)
    result: Array = gradient.reshape(node.groups, -1, gradient[0].size) @ seen.transpose(0, 2, 1)
    return result.reshape(node.weight.shape)


def _padded(node: nodes.Window, source: Array, fill: float) -> Array:
    if not any(node.pads):
        return source
    (channels, height, width), (top, left, bottom, right) = source.shape, node.pads
    padded = np.full((channels, top + height + bottom, left + width + right), fill, source.dtype)
    _cropped(node, padded, source)[...] = source  # several times as fast as np.pad on small tensors
    return padded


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
    if node.span == node.stride == (1, 1):
        return [_cropped(node, spread[:, 0], source)]
    total = _padded(node, np.zeros_like(source), 0)
    for index, tap in enumerate(_taps(node, total, gradient, node.dilation)):
        tap += spread[:, index]
    return [_cropped(node, total, source)]


def _max_pool(node: nodes.MaxPool, gradient: Array, source: Array) -> list[Array]:
    """Each window's gradient goes to its winner, which is found row by row and then among the rows."""
    padded = _padded(node, source, -np.inf)
    values, places = padded, np.arange(padded.size).reshape(padded.shape)
    for axis in (2, 1):
        count, stride = gradient.shape[axis], node.stride[axis - 1]
        windows = sliding_window_view(values, node.size, axis)[(slice(None),) * axis + (slice(None, None, stride),)]
        winners = windows.argmax(axis=3) + np.expand_dims(stride * np.arange(count), (0, 3 - axis))
        values, places = np.take_along_axis(values, winners, axis), np.take_along_axis(places, winners, axis)
    total = np.bincount(places.ravel(), gradient.ravel(), padded.size).astype(gradient.dtype)
    return [_cropped(node, total.reshape(padded.shape), source)]


def _avg_pool(node: nodes.AvgPool, gradient: Array, source: Array) -> list[Array]:
    shares = gradient / sum(_taps(node, _padded(node, np.ones_like(source[:1]), node.counts_pads), gradient))
    total = _padded(node, np.zeros_like(source), 0)
    for tap in _taps(node, total, gradient):
        tap += shares
    return [_cropped(node, total, source)]


def _conv_transpose(node: nodes.ConvTranspose, gradient: Array, source: Array) -> list[Array]:
    top, left, bottom, right = (max(pad, 0) for pad in node.pads)
    windows = sliding_window_view(
        np.pad(gradient, ((0, 0), (top, bottom), (left, right))), node.weight.shape[2:], (1, 2)
    )
    taps = windows[:, :: node.stride[0], :: node.stride[1]][:, : source.shape[1], : source.shape[2]]
    seen = taps.transpose(0, 3, 4, 1, 2).reshape(node.groups, -1, source[0].size)
    return [(node.weight.reshape(node.groups, len(source) // node.groups, -1) @ seen).reshape(source.shape)]


def _resize(node: nodes.Resize, gradient: Array, source: Array) -> list[Array]:
    return [node.matrix(source.shape[1], node.height).T @ gradient @ node.matrix(source.shape[2], node.width)]


def _opaque(node: nodes.Opaque, gradient: Array, *sources: Array) -> list[Array]:
    """Return noise of the gradient's strength, since carried ONNX can only be run forward.

    Costs need no more than that. The strength is measured for each band of channels, by adding a little noise to it.
    """
    session, random = _session(node), np.random.default_rng(0)
    feeds = {tensor.name: source[None] for tensor, source in zip(session.get_inputs(), sources, strict=True)}
    (undisturbed,) = session.run(None, feeds)
    gradients = []
    for name, source in zip(feeds, sources, strict=True):
        signs = random.choice(np.array([-1, 1], np.float32), source.shape)
        for band in np.array_split(np.arange(len(source)), min(len(source), _BANDS)):
            step, disturbed = _NUDGE * float(source[band].std()) + 1e-6, source.copy()
            disturbed[band] += step * signs[band]
            change = session.run(None, feeds | {name: disturbed[None]})[0] - undisturbed
            signs[band] *= np.sqrt(np.square(gradient * change).sum() / signs[band].size) / step
        gradients.append(signs)
    return gradients


@lru_cache(maxsize=64)
def _session(node: nodes.Opaque) -> InferenceSession:
    return open_session(onnx.load_from_string(node.onnx))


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
    nodes.ConvTranspose: _conv_transpose,
    nodes.InsertZeros: _conv_transpose,
    nodes.MaxPool: _max_pool,
    nodes.AvgPool: _avg_pool,
    nodes.Resize: _resize,
    nodes.Opaque: _opaque,
    nodes.GlobalAvgPool: lambda _, gradient, source: [np.broadcast_to(gradient / source[0].size, source.shape)],
    nodes.Upsample: _upsample,
    nodes.Concat: lambda _, gradient, *sources: np.split(gradient, np.cumsum([len(part) for part in sources[:-1]])),
    nodes.Slice: _slice,
    nodes.Add: lambda _, gradient, *sources: [gradient, gradient],
    nodes.Mul: _mul,
    nodes.Activate: lambda _, gradient, source: [gradient],
    nodes.Reorg: _reorg,
}
