"""Follows operators that only move values, such as Split, Reshape and Transpose, by moving the values' indices.

A channel split, a channel shuffle and YOLOX's Focus are then all recognised by their effect, however they are written.
"""

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
import onnx_ir as ir

from edgekiln.model.nodes import Shape
from edgekiln.runtime.arrays import Array
from edgekiln.sources.onnx.values import dims, operand

RESHAPES = ("Reshape", "Flatten", "Squeeze", "Unsqueeze", "Identity")
_LARGEST_BLOCK = 4


class Selection(NamedTuple):
    source: str  # a tensor of our graph
    indices: Array  # into the flattened source; it has the shape of the value that is selected


class Blocks(NamedTuple):
    """A selection in which each channel takes one cell of every block of one channel of the source."""

    size: int  # of a block's side, which is 1 if only channels are chosen
    channels: Array
    rows: Array
    columns: Array


def whole(source: str, shape: Sequence[int]) -> Selection:
    return Selection(source, np.arange(math.prod(shape), dtype=np.int32).reshape(shape))


def move(node: ir.Node, inputs: Sequence[Array]) -> list[Array] | None:
    """Return the indices of each output, from those of the inputs, or None if its parameters are not all constant."""
    shapes = [dims(value) for value in node.outputs]
    count = len(inputs) if node.op_type == "Concat" else 1
    if None in shapes or any(value and value.const_value is None for value in node.inputs[count:]):
        return None
    return [
        np.reshape(each, shape or ()) for each, shape in zip(MOVES[node.op_type](node, *inputs), shapes, strict=True)
    ]


def as_blocks(selection: Selection, source: Shape, result: Shape) -> Blocks | None:
    size = source.height // result.height
    if not 1 <= size <= _LARGEST_BLOCK or (result.height * size, result.width * size) != source[1:]:
        return None
    indices = selection.indices.reshape(result)
    channels, rows, columns = np.unravel_index(indices[:, 0, 0], source)
    cells = size * (np.arange(result.height)[:, None] * source.width + np.arange(result.width))
    is_regular = max(rows.max(), columns.max()) < size and (indices == indices[:, :1, :1] + cells).all()
    return Blocks(size, channels, rows, columns) if is_regular else None


def _slice(node: ir.Node, indices: Array) -> list[Array]:
    starts, ends, axes, steps = (operand(node, index) for index in range(1, 5))
    assert starts is not None and ends is not None
    ranges = [slice(None)] * indices.ndim
    for index, axis in enumerate(range(len(starts)) if axes is None else axes):
        ranges[axis] = slice(int(starts[index]), int(ends[index]), None if steps is None else int(steps[index]))
    return [indices[tuple(ranges)]]


def _split(node: ir.Node, indices: Array) -> list[Array]:
    axis = node.attributes.get_int("axis", 0)
    return np.split(indices, np.cumsum([(dims(value) or ())[axis] for value in node.outputs[:-1]], dtype=int), axis)


def _gather(node: ir.Node, indices: Array) -> list[Array]:
    return [indices.take(np.asarray(operand(node, 1)), node.attributes.get_int("axis", 0))]


def _transpose(node: ir.Node, indices: Array) -> list[Array]:
    return [indices.transpose(node.attributes.get_ints("perm"))]


def _concat(node: ir.Node, *indices: Array) -> list[Array]:
    return [np.concatenate(indices, node.attributes.get_int("axis", 0))]


def _space_to_depth(node: ir.Node, indices: Array) -> list[Array]:
    (batch, channels, height, width), size = indices.shape, node.attributes.get_int("blocksize", 1)
    return [indices.reshape(batch, channels, height // size, size, width // size, size).transpose(0, 3, 5, 1, 2, 4)]


MOVES: dict[str, Callable[..., list[Array]]] = {
    **dict.fromkeys(RESHAPES, lambda _, indices: [indices]),
    "Transpose": _transpose,
    "Concat": _concat,
    "Slice": _slice,
    "Split": _split,
    "Gather": _gather,
    "SpaceToDepth": _space_to_depth,
}
