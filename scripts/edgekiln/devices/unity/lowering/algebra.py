"""Arithmetic and reductions on held tensors, with ONNX's broadcasting."""

import math
from collections.abc import Iterable, Iterator
from itertools import groupby
from typing import Any

import numpy as np
from onnx import TensorProto

from edgekiln.devices.unity.carried import Sizes
from edgekiln.devices.unity.lowering.moves import tile
from edgekiln.devices.unity.lowering.views import Held, Operand, Views, with_size
from edgekiln.devices.unity.rewriting import CHANNELS
from edgekiln.runtime.arrays import Array


def unary(views: Views, kind: str, value: Held, **attributes: Any) -> Held:
    return value._replace(name=views.writer.op(kind, value.name, **attributes))


def binary(views: Views, kind: str, first: Operand, second: Operand) -> Held:
    """Apply an operator of two operands, at least one of which is held."""
    if kind == "Add" and not (isinstance(first, Held) and isinstance(second, Held)):
        # From 2.0, Barracuda folds a constant Add into a padded Conv after it, which changes the border. Sub is safe.
        held, constant = (first, second) if isinstance(first, Held) else (second, first)
        return binary(views, "Sub", held, -np.asarray(constant, np.float32))
    operands = [each if isinstance(each, Held) else np.asarray(each, np.float32) for each in (first, second)]
    shape = np.broadcast_shapes(*(each.shape for each in operands))
    held_ones = [each for each in operands if isinstance(each, Held)]
    # A constant loses its repeats, so the held operands must give the result its size.
    is_covered = math.prod(np.broadcast_shapes(*(each.shape for each in held_ones))) == math.prod(shape)
    for layout in _layouts(held_ones, shape) if is_covered else ():
        if all(_layout_within(each, shape, layout) for each in held_ones):
            names = [_laid_out(views, each, shape, layout) for each in operands]
            return Held(views.writer.op(kind, *names), layout, shape)
    return binary(views, kind, *(tile(views, each, shape) if isinstance(each, Held) else each for each in operands))


def is_positive(views: Views, value: Held) -> Held:
    compared = views.writer.op("Greater", value.name, views.writer.constant(np.zeros((1, 1, 1, 1))))
    return value._replace(name=views.writer.op("Cast", compared, to=TensorProto.FLOAT))


def reduce(views: Views, how: str, value: Held, axes: Iterable[int]) -> Held:
    """Take the Sum, Mean, Max, Min or Prod along axes, which stay with a size of 1."""
    chosen = sorted(int(axis) % len(value.shape) for axis in axes)
    for _, run in groupby(enumerate(chosen), lambda pair: pair[1] - pair[0]):
        neighbours = [axis for _, axis in run]
        value = _reduce_run(views, how, value, neighbours[0], neighbours[-1] + 1)
    return value


def _reduce_run(views: Views, how: str, value: Held, start: int, stop: int) -> Held:
    """Barracuda 1.0 reduces only the channels, or all cells of each channel with a global pool."""
    (outer, size, inner), (batch, channels, rows, columns) = value.around(start, stop), value.layout
    shape = (*value.shape[:start], *(1,) * (stop - start), *value.shape[stop:])
    if size == 1:
        return value
    if inner == 1 and rows * columns == size and how in ("Sum", "Mean", "Max"):
        pooled = views.writer.op("GlobalMaxPool" if how == "Max" else "GlobalAveragePool", value.name)
        result = Held(pooled, (batch, channels, 1, 1), shape)
        return binary(views, "Mul", result, size) if how == "Sum" else result
    layout = value.layout if (batch, channels) == (outer, size) else (outer, size, inner, 1)
    reduced = views.writer.op(f"Reduce{how}", views.view(value, layout), axes=[CHANNELS])
    return Held(reduced, with_size(layout, CHANNELS, 1), shape)


def _layouts(operands: list[Held], shape: Sizes) -> Iterator[Sizes]:
    """Yield layouts for a result, the cheapest first. Neighbouring axes that are broadcast alike can be merged."""
    yield from (each.layout for each in operands if math.prod(each.shape) == math.prod(shape))
    padded = [(1,) * (len(shape) - len(each.shape)) + each.shape for each in operands]
    axes = [sizes for sizes in zip(shape, *padded, strict=True) if sizes[0] > 1]
    merged = [math.prod(sizes[0] for sizes in run) for _, run in groupby(axes, lambda row: [n > 1 for n in row])]
    if len(merged) <= 3:
        batch, rows, columns = (1, 1, 1, *merged)[-3:]
        yield batch, 1, rows, columns
    elif len(merged) == 4:
        yield tuple(merged)


def _layout_within(value: Held, shape: Sizes, layout: Sizes) -> Sizes | None:
    """Return the layout from which a value broadcasts rightly to a result's, if there is one."""
    count = math.prod(value.shape)
    if count == math.prod(shape):
        return layout
    cells = _shrunk(np.arange(count, dtype=np.int32).reshape(value.shape), shape, layout)
    return cells.shape if cells.size == count else None


def _laid_out(views: Views, value: Held | Array, shape: Sizes, layout: Sizes) -> str:
    if isinstance(value, Held):
        return views.view(value, _layout_within(value, shape, layout) or layout)
    return views.writer.constant(value.reshape(1, 1, 1, 1) if value.size == 1 else _shrunk(value, shape, layout))


def _shrunk(values: Array, shape: Sizes, layout: Sizes) -> Array:
    """Broadcast values, lay them out, and drop the repeats along each axis."""
    values = np.broadcast_to(values, shape).reshape(layout)
    for axis in range(len(layout)):
        first = values.take([0], axis)
        values = first if (values == first).all() else values
    return values
