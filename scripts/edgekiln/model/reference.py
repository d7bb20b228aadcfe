"""Runs a model in plain numpy. It shares no code with any exporter, so exported files are checked against it."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from edgekiln.model.graph import INPUT, Model
from edgekiln.model.nodes import (
    Activate,
    Add,
    AvgPool,
    Concat,
    Conv,
    ConvTranspose,
    GlobalAvgPool,
    InsertZeros,
    MaxPool,
    Mul,
    Node,
    Opaque,
    Reorg,
    Resize,
    Shape,
    Slice,
    Upsample,
    Window,
)
from edgekiln.runtime.arrays import Array


def run_model(model: Model, image: Array) -> list[Array]:
    """Return the spec's tensors, with no batch axis, for one channels x height x width input in 0..1."""
    outputs = {name: value for name, value in trace_model(model, image) if name in model.outputs}
    ends = [outputs[name] for name in model.outputs]
    return _evaluate(model.tail.onnx, *ends) if model.tail else ends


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


def _avg_pool(node: AvgPool, source: Array) -> Array:
    result: Array = sum(_taps(node, source, 0)) / sum(_taps(node, np.ones_like(source[:1]), node.counts_pads))  # type: ignore[assignment]
    return result


def _conv_transpose(node: ConvTranspose, source: Array) -> Array:
    (_, rows, columns), (down, across), (top, left, _, _) = source.shape, node.stride, node.pads
    channels, height, width = node.shape(Shape(*source.shape))
    weight = node.weight.reshape(node.groups, len(source) // node.groups, -1).transpose(0, 2, 1)
    patches = (weight @ source.reshape(node.groups, -1, rows * columns)).reshape(channels, -1, rows, columns)
    kernel = node.weight.shape[2:]
    total = np.zeros((channels, rows * down + kernel[0], columns * across + kernel[1]), source.dtype)
    for index, (y, x) in enumerate(np.ndindex(*kernel)):
        total[:, y::down, x::across][:, :rows, :columns] += patches[:, index]
    result: Array = total[:, top : top + height, left : left + width] + node.bias[:, None, None]
    return result


def _resize(node: Resize, source: Array) -> Array:
    result: Array = node.matrix(source.shape[1], node.height) @ source @ node.matrix(source.shape[2], node.width).T
    return result


def _evaluate(onnx_model: bytes, *sources: Array) -> list[Array]:
    """Run the ONNX that a model carries with the standard's own numpy implementation."""
    from onnx.reference import ReferenceEvaluator  # slow to load, and few models need it

    evaluator = ReferenceEvaluator(onnx_model)
    feeds = {name: source[None] for name, source in zip(evaluator.input_names, sources, strict=True)}
    return [np.asarray(output)[0] for output in evaluator.run(None, feeds)]


def _reorg(node: Reorg, source: Array) -> Array:
    shape = Shape(*source.shape)
    return source.reshape(node.view(shape)).transpose(node.ORDER).reshape(node.shape(shape))


_RUN: dict[type[Node], Callable[..., Any]] = {
    Conv: _conv,
    ConvTranspose: _conv_transpose,
    InsertZeros: _conv_transpose,
    MaxPool: _max_pool,
    AvgPool: _avg_pool,
    Resize: _resize,
    Opaque: lambda node, *sources: _evaluate(node.onnx, *sources)[0],
    GlobalAvgPool: lambda _, source: source.mean(axis=(1, 2), keepdims=True),
    Upsample: lambda node, source: source.repeat(node.factor, axis=1).repeat(node.factor, axis=2),
    Concat: lambda _, *sources: np.concatenate(sources),
    Slice: lambda node, source: source[node.start : node.stop],
    Add: lambda _, first, second: first + second,
    Mul: lambda _, first, second: first * second,
    Activate: lambda _, source: source,
    Reorg: _reorg,
}
