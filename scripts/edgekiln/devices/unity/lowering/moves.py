"""The operators that only move values."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from edgekiln.devices.unity.carried import Operator, Sizes, UnsupportedError
from edgekiln.devices.unity.lowering.views import Held, Views, with_size
from edgekiln.runtime.arrays import Array


def take(views: Views, value: Held, axis: int, cells: Array) -> Held:
    size = value.shape[axis]
    if np.array_equal(cells, np.arange(size)):
        return value
    layout, own = views.along(value, axis)
    taken = views.writer.take(views.view(value, layout), own, cells, size)
    return Held(taken, with_size(layout, own, len(cells)), with_size(value.shape, axis, len(cells)))


def concat(views: Views, parts: Sequence[Held | Array], axis: int) -> Held:
    first = next(part for part in parts if isinstance(part, Held))
    layout, own = views.along(first, axis)
    sizes = [part.shape[axis] for part in parts]
    names = [views.view(part, with_size(layout, own, size)) for part, size in zip(parts, sizes, strict=True) if size]
    joined = views.writer.join(names, own)
    return Held(joined, with_size(layout, own, sum(sizes)), with_size(first.shape, axis, sum(sizes)))


def transpose(views: Views, value: Held, order: Sequence[int]) -> Held:
    """Swap neighbouring axes until they are in order. A swap is a Gather along the two axes merged."""
    places = [list(order).index(axis) for axis in range(len(order))]
    while (axis := next((i for i in range(len(places) - 1) if places[i] > places[i + 1]), None)) is not None:
        before, (first, second), after = value.shape[:axis], value.shape[axis : axis + 2], value.shape[axis + 2 :]
        cells = np.arange(first * second).reshape(first, second).T.ravel()
        value = take(views, value.reshaped(*before, first * second, *after), axis, cells)
        value = value.reshaped(*before, second, first, *after)
        places[axis : axis + 2] = places[axis + 1], places[axis]
    return value


def tile(views: Views, value: Held, shape: Sizes) -> Held:
    """Repeat a value until it has a shape. That also broadcasts it."""
    value = value.reshaped(*(1,) * (len(shape) - len(value.shape)), *value.shape)
    for axis, size in enumerate(shape):
        value = take(views, value, axis, np.arange(size) % value.shape[axis])
    return value


def _slice(views: Views, operator: Operator, value: Held, *_: Any) -> Held:
    starts, ends = operator.constant(1), operator.constant(2)
    axes, steps = operator.constant(3, range(len(starts))), operator.constant(4, [1] * len(starts))
    for axis, *limits in zip(axes, starts, ends, steps, strict=True):
        cells = np.array(range(value.shape[axis])[slice(*map(int, limits))])
        value = take(views, value, int(axis) % len(value.shape), cells)
    return value


def _split(views: Views, operator: Operator, value: Held, *_: Any) -> list[Held]:
    axis = operator.attribute("axis", 0) % len(value.shape)
    ends = np.cumsum([operator.output_shape(index)[axis] for index in range(len(operator.proto.output))])
    return [take(views, value, axis, cells) for cells in np.split(np.arange(ends[-1]), ends[:-1])]


def _gather(views: Views, operator: Operator, value: Held, *_: Any) -> Held:
    cells, axis = operator.constant(1), operator.attribute("axis", 0) % len(value.shape)
    return take(views, value, axis, cells.ravel() % value.shape[axis])


def _concat(views: Views, operator: Operator, *parts: Held | Array) -> Held:
    return concat(views, parts, operator.attribute("axis") % len(parts[0].shape))


def _transpose(views: Views, operator: Operator, value: Held) -> Held:
    return transpose(views, value, operator.attribute("perm", range(len(value.shape))[::-1]))


def _pad(views: Views, operator: Operator, value: Held, *_: Any) -> Held:
    mode, fill = operator.attribute("mode", "constant"), operator.constant(2, 0)
    axes = operator.constant(3, range(len(value.shape)))
    for given, ends in zip(axes, operator.constant(1).reshape(2, -1).T, strict=True):
        axis, added = int(given) % len(value.shape), ends.clip(0)
        cells = np.arange(-min(ends[0], 0), value.shape[axis] + min(ends[1], 0))
        value = take(views, value, axis, cells if mode == "constant" else np.pad(cells, added, mode))
        if mode == "constant" and added.any():
            before, after = (np.full(with_size(value.shape, axis, size), fill) for size in added)
            value = concat(views, [before, value, after], axis)
    return value


def _depth_to_space(views: Views, operator: Operator, value: Held) -> Held:
    block = operator.attribute("blocksize")
    if operator.attribute("mode") == "CRD":  # opset 9 has only the other order
        value = take(views, value, 1, np.arange(value.shape[1]).reshape(-1, block**2).T.ravel())
    return _blocks(views, operator, value)


def _blocks(views: Views, operator: Operator, value: Held) -> Held:
    moved = views.writer.op(operator.kind, views.view(value, value.shape), blocksize=operator.attribute("blocksize"))
    return Held(moved, operator.output_shape(), operator.output_shape())


def _dropout(views: Views, operator: Operator, value: Held, *_: Any) -> Held:
    if operator.constant(2, False):
        raise UnsupportedError("Barracuda has no Dropout in training mode.")
    return value


MOVES: dict[str, Callable[..., Held | list[Held]]] = {
    **dict.fromkeys(("Identity", "Reshape", "Flatten", "Squeeze", "Unsqueeze"), lambda _, __, value, *rest: value),
    **dict.fromkeys(("Expand", "Tile"), lambda views, operator, value, _: tile(views, value, operator.output_shape())),
    "Dropout": _dropout,
    "Slice": _slice,
    "Split": _split,
    "Gather": _gather,
    "Concat": _concat,
    "Transpose": _transpose,
    "Pad": _pad,
    "DepthToSpace": _depth_to_space,
    "SpaceToDepth": _blocks,
}
