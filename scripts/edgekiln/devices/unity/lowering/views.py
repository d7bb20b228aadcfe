"""Tensors of any shape, held in rank-4 tensors, and a Reshape that means the same in NCHW and in NHWC.

Barracuda 1.0 reshapes in NHWC order, and onnxruntime and later versions in NCHW order. They agree if the batch and the
channels stay, or if both shapes have one channel or one cell. Any other change moves channels into the rows with
Gather and Concat, and back out with Slice.
"""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from edgekiln.devices.unity.carried import Sizes, UnsupportedError
from edgekiln.devices.unity.rewriting import CHANNELS, ROWS, RewritingWriter
from edgekiln.runtime.arrays import Array

_MOST_PARTS = 1024  # of one Concat that moves channels


class Held(NamedTuple):
    """A tensor of the user's graph. Its values are floats, whatever its type: a bool is 0 or 1."""

    name: str  # of the tensor that holds it, which has the same values in the same NCHW order
    layout: Sizes  # the four sizes of that tensor
    shape: Sizes  # its own

    def reshaped(self, *shape: int) -> "Held":
        return self._replace(shape=shape)

    def around(self, start: int, stop: int) -> tuple[int, int, int]:
        """Return the number of cells before a range of axes, in it and after it."""
        return math.prod(self.shape[:start]), math.prod(self.shape[start:stop]), math.prod(self.shape[stop:])


Operand = Held | Array | float


class Views:
    def __init__(self, writer: RewritingWriter) -> None:
        self.writer = writer
        self._made: dict[tuple[str, Sizes], str] = {}

    def view(self, value: Held | Array, layout: Sizes) -> str:
        """Return a tensor with the same values in the same order, and these four sizes."""
        if not isinstance(value, Held):
            return self.writer.constant(value.reshape(layout))
        if (value.name, layout) not in self._made:
            self._made[value.name, layout] = self._change(value.name, value.layout, layout)
        return self._made[value.name, layout]

    def along(self, value: Held, axis: int) -> tuple[Sizes, int]:
        """Return a layout in which one of the value's axes is an axis too, and which one. It is cheap to reach."""
        outer, size, inner = value.around(axis, axis + 1)
        for own in (1, 2, 3):
            if (math.prod(value.layout[:own]), value.layout[own]) == (outer, size):
                return value.layout, own
        batch, channels = value.layout[:2]
        if batch == 1 and outer == channels:
            return (1, outer, size, inner), ROWS
        return (outer, 1, size, inner), ROWS

    def _change(self, source: str, old: Sizes, new: Sizes) -> str:
        if reshapes_alike(old, new):
            return self._reshape(source, old, new)
        kept = math.gcd(old[1], new[1]) if old[0] == new[0] else 1
        if not _is_flat(old):
            for parts in _prime_factors(old[1] // kept):
                picks = (self.writer.gather(source, CHANNELS, np.arange(part, old[1], parts)) for part in range(parts))
                source, old = self.writer.join(list(picks), ROWS), (old[0], old[1] // parts, old[2] * parts, old[3])
        if reshapes_alike(old, new):
            return self._reshape(source, old, new)
        channels = 1 if _is_flat(old) else kept
        rows = new[2] * new[1] // channels
        source, order = self._reshape(source, old, (new[0], channels, rows, new[3])), np.arange(channels)
        for parts in _prime_factors(new[1] // channels):
            rows //= parts
            cuts = [self.writer.cut(source, ROWS, part * rows, (part + 1) * rows) for part in range(parts)]
            source, order = self.writer.join(cuts, CHANNELS), np.concatenate([order * parts + i for i in range(parts)])
        return self.writer.take(source, CHANNELS, np.argsort(order), new[1])

    def _reshape(self, source: str, old: Sizes, new: Sizes) -> str:
        return source if old == new else self.writer.op("Reshape", source, self.writer.constant(new, np.int64))


def reshapes_alike(old: Sizes, new: Sizes) -> bool:
    return old[:2] == new[:2] or (_is_flat(old) and _is_flat(new))


def as_output(shape: Sizes) -> Sizes:
    """Return the layout of an output whose first axis is 1: its own shape, with 1s added or its middle axes merged."""
    return (*shape, 1, 1, 1)[:4] if len(shape) <= 4 else (*shape[:2], math.prod(shape[2:-1]), shape[-1])


def with_size(sizes: Sizes, axis: int, size: int) -> Sizes:
    return (*sizes[:axis], size, *sizes[axis + 1 :])


def _is_flat(layout: Sizes) -> bool:
    return layout[1] == 1 or layout[2:] == (1, 1)


def _prime_factors(number: int) -> Iterator[int]:
    for factor in range(2, _MOST_PARTS + 1):
        while number % factor == 0:
            number //= factor
            yield factor
    if number > 1:
        raise UnsupportedError(f"Barracuda 1.0 would need over {_MOST_PARTS:,} layers to reorder this tensor.")
