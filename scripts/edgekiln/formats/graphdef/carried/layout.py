"""The operators that only move values."""

from itertools import accumulate, pairwise
from math import ceil, prod

import numpy as np

from edgekiln.formats.graphdef.carried.algebra import Tensor, with_length
from edgekiln.formats.graphdef.carried.call import Call, Operator
from edgekiln.runtime.arrays import Array


def _reshape(call: Call) -> Tensor:
    source = call.source
    shape = [length or source.shape[axis] for axis, length in enumerate(call.constant(1).tolist())]
    return source.view(*(prod(source.shape) // -prod(shape) if length == -1 else length for length in shape))


def _flatten(call: Call) -> Tensor:
    shape, axis = call.source.shape, call.attribute("axis", 1)
    return call.source.view(prod(shape[:axis]), prod(shape[axis:]))


def _squeeze(call: Call) -> Tensor:
    return call.source.view(*np.squeeze(_like(call.source), tuple(call.axes(1)) or None).shape)


def _unsqueeze(call: Call) -> Tensor:
    return call.source.view(*np.expand_dims(_like(call.source), tuple(call.axes(1))).shape)


def _like(source: Tensor) -> Array:
    """Return an array of the tensor's shape that takes no memory."""
    return np.broadcast_to(0, source.shape)


def _transpose(call: Call) -> Tensor:
    return call.algebra.transpose(call.source, call.attribute("perm") or range(len(call.source.shape))[::-1])


def _shape(call: Call) -> Array:
    return np.array(call.source.shape[call.attribute("start") : call.attribute("end")], np.int64)


def _split(call: Call) -> list[Tensor]:
    source, axis, count = call.source, call.attribute("axis", 0), len(call.node.output)
    length = source.shape[axis]
    ends = accumulate(call.constant(1, [ceil(length / count)] * count).tolist(), initial=0)
    return [call.algebra.take(source, range(length)[start:stop], axis) for start, stop in pairwise(ends)]


def _slice(call: Call) -> Tensor | Array:
    result, count = call.source, call.constant(1).size
    given = call.constant(1), call.constant(2), call.constant(3, range(count)), call.constant(4, [1] * count)
    for start, stop, axis, step in zip(*(each.tolist() for each in given), strict=True):
        kept = range(result.shape[axis])[start:stop:step]
        if not kept:
            return np.zeros(with_length(result.shape, axis, 0), np.float32)
        result = call.algebra.take(result, kept, axis)
    return result


def _gather(call: Call) -> Tensor:
    indices, source = call.constant(1), call.source
    axis = call.attribute("axis", 0) % len(source.shape)
    taken = call.algebra.take(source, (indices.ravel() % source.shape[axis]).tolist(), axis)
    return taken.view(*source.shape[:axis], *indices.shape, *source.shape[axis + 1 :])


def _tile(call: Call) -> Tensor:
    result = call.source
    for axis, count in enumerate(call.constant(1).tolist()):
        result = call.algebra.take(result, [*range(result.shape[axis])] * count, axis)
    return result


def _pad(call: Call) -> Tensor:
    result, mode = call.source, call.choice("mode", "constant", "reflect", "edge", "wrap")
    axes = call.constant(3, range(len(result.shape))).tolist()
    for axis, before, after in zip(axes, *call.constant(1).reshape(2, -1).tolist(), strict=True):
        kept, added = range(max(-before, 0), result.shape[axis] + min(after, 0)), (max(before, 0), max(after, 0))
        if mode == "constant":
            fill = call.constant(2, 0).item()
            first, last = (np.full(with_length(result.shape, axis, count), fill, np.float32) for count in added)
            result = call.algebra.concat([first, call.algebra.take(result, kept, axis), last], axis)
        else:
            result = call.algebra.take(result, np.pad(kept, added, mode).tolist(), axis)
    return result


def _depth_to_space(call: Call) -> Tensor:
    (count, channels, height, width), size = call.source.shape, call.attribute("blocksize")
    channels //= size**2
    if call.choice("mode", "DCR", "CRD") == "DCR":
        blocks, order = call.source.view(count, size, size, channels, height, width), (0, 3, 4, 1, 5, 2)
    else:
        blocks, order = call.source.view(count, channels, size, size, height, width), (0, 1, 4, 2, 5, 3)
    return call.algebra.transpose(blocks, order).view(count, channels, height * size, width * size)


def _space_to_depth(call: Call) -> Tensor:
    (count, channels, height, width), size = call.source.shape, call.attribute("blocksize")
    blocks = call.source.view(count, channels, height // size, size, width // size, size)
    moved = call.algebra.transpose(blocks, (0, 3, 5, 1, 2, 4))
    return moved.view(count, channels * size**2, height // size, width // size)


OPERATORS: dict[str, Operator] = {
    "Identity": lambda call: call.source,
    "Reshape": _reshape,
    "Flatten": _flatten,
    "Squeeze": _squeeze,
    "Unsqueeze": _unsqueeze,
    "Transpose": _transpose,
    "Shape": _shape,
    "Concat": lambda call: call.algebra.concat(call.values, call.attribute("axis")),
    "Split": _split,
    "Slice": _slice,
    "Gather": _gather,
    "Tile": _tile,
    "Expand": lambda call: call.algebra.expand(call.source, tuple(call.constant(1).tolist())),
    "Pad": _pad,
    "DepthToSpace": _depth_to_space,
    "SpaceToDepth": _space_to_depth,
}
