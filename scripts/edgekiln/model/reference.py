"""Runs a model in plain numpy. It shares no code with any exporter, so exported files are checked against it."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from edgekiln.model.graph import INPUT, Model
from edgekiln.model.nodes import (
    Activate,
    Add,
    Concat,
    Conv,
    GlobalAvgPool,
    MaxPool,
    Mul,
    Node,
    Reorg,
    Shape,
    Slice,
    Upsample,
    Window,
)
from edgekiln.runtime.arrays import Array


def run_model(model: Model, image: Array) -> list[Array]:
    """One channels x height x width output a head, for one channels x height x width input in 0..1."""
    outputs = {name: value for name, value in trace_model(model, image) if name in model.outputs}
    return [outputs[name] for name in model.outputs]


def trace_model(model: Model, image: Array) -> Iterator[tuple[str, Array]]:
    """Yield each node's name and output. Tensors are let go after their last reader."""
    values = {INPUT: image}
    for node in model.nodes:
        values[node.name] = node.activation(_RUN[type(node)](node, *(values[name] for name in node.inputs)))
        yield node.name, values[node.name]
        for name in set(node.inputs):
            if model.readers[name][-1] is node:
                del values[name]


def _taps(node: Window, source: Array, fill: float, step: int = 1) -> Iterator[Array]:
    """For each cell of the window, row by row, the input that it sees at every output position."""
    _, rows, columns = node.shape(Shape(*source.shape))
    top, left, bottom, right = node.pads
    padded = np.pad(source, ((0, 0), (top, bottom), (left, right)), constant_values=fill)
    for y in range(0, node.span[0], step):
        for x in range(0, node.span[1], step):
            yield padded[:, y :: node.stride[0], x :: node.stride[1]][:, :rows, :columns]


def _conv(node: Conv, source: Array) -> Array:
    patches = np.stack(list(_taps(node, source, 0, node.dilation)), axis=1)
    rows, columns = patches.shape[2:]
    weight = node.weight.reshape(node.groups, len(node.weight) // node.groups, -1)
    product = weight @ patches.reshape(node.groups, -1, rows * columns)
    result: Array = product.reshape(-1, rows, columns) + node.bias[:, None, None]
    return result


def _max_pool(node: MaxPool, source: Array) -> Array:
    taps = _taps(node, source, -np.inf)
    result = next(taps).copy()
    for tap in taps:
        np.maximum(result, tap, out=result)
    return result


def _reorg(node: Reorg, source: Array) -> Array:
    shape = Shape(*source.shape)
    return source.reshape(node.view(shape)).transpose(node.ORDER).reshape(node.shape(shape))


_RUN: dict[type[Node], Callable[..., Any]] = {
    Conv: _conv,
    MaxPool: _max_pool,
    GlobalAvgPool: lambda _, source: source.mean(axis=(1, 2), keepdims=True),
    Upsample: lambda node, source: source.repeat(node.factor, axis=1).repeat(node.factor, axis=2),
    Concat: lambda _, *sources: np.concatenate(sources),
    Slice: lambda node, source: source[node.start : node.stop],
    Add: lambda _, first, second: first + second,
    Mul: lambda _, first, second: first * second,
    Activate: lambda _, source: source,
    Reorg: _reorg,
}
