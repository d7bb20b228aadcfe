"""Operations on tensors of any shape, built from the few that both a GraphDef and stock Keras layers have.

Carried ONNX is written for one picture. Here every tensor has a batch axis ahead of its ONNX shape, so the result
takes any number of pictures. No shape or axis in this package counts that axis.
"""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from functools import reduce
from math import prod
from typing import NamedTuple

import numpy as np

from edgekiln.model.nodes import Conv, Shape
from edgekiln.runtime.arrays import Array

Dims = tuple[int, ...]
_MOST_CROPS = 8  # for one selection; beyond that, a one-hot matrix is smaller


class Tensor(NamedTuple):
    name: str
    shape: Dims
    stored: Dims  # the shape that `name` has in the graph. A reshape is written only when an op needs it

    def view(self, *shape: int) -> "Tensor":
        assert prod(shape) == prod(self.shape), f"{self.shape} cannot be viewed as {shape}"
        return self._replace(shape=tuple(map(int, shape)))

    def around(self, axis: int) -> "Tensor":
        """Return a view with three axes, whose middle one is `axis`."""
        axis %= len(self.shape)
        return self.view(prod(self.shape[:axis]), self.shape[axis], prod(self.shape[axis + 1 :]))


Value = Tensor | Array  # an array is a constant


def tensor(name: str, shape: Sequence[int]) -> Tensor:
    return Tensor(name, tuple(shape), tuple(shape))


def with_length(shape: Dims, axis: int, length: int) -> Dims:
    axis %= len(shape)
    return (*shape[:axis], length, *shape[axis + 1 :])


class Algebra(ABC):
    """A writer implements the `write_` methods, which take and return the names of tensors."""

    @abstractmethod
    def write_constant(self, values: Array, *, is_broadcast: bool) -> str:
        """One that is only broadcast against other tensors need not be repeated for each picture."""

    @abstractmethod
    def write_reshape(self, source: str, shape: Dims) -> str: ...

    @abstractmethod
    def write_transpose(self, source: str, order: Sequence[int]) -> str: ...

    @abstractmethod
    def write_crop(self, source: str, shape: Dims, kept: range) -> str:
        """Keep a rising range of the middle axis of three."""

    @abstractmethod
    def write_concat(self, sources: Sequence[str], axis: int) -> str: ...

    @abstractmethod
    def write_binary(self, kind: str, first: str, second: str) -> str:
        """Add, Sub, Mul, Max or Min, of tensors of one rank."""

    @abstractmethod
    def write_reduce(self, kind: str, source: str, shape: Dims) -> str:
        """The Mean or Max over the middle axis of three, which is kept."""

    @abstractmethod
    def write_dense(self, source: str, matrix: Array) -> str:
        """Multiply a matrix by a constant one."""

    @abstractmethod
    def write_conv(self, conv: Conv, source: str, shape: Shape) -> str:
        """Convolve a map of height x width x channels."""

    @abstractmethod
    def stacked_product(self, first: Tensor, second: Tensor) -> Tensor:
        """Multiply two equally long stacks of matrices."""

    @abstractmethod
    def apply(self, kind: str, source: Tensor) -> Tensor:
        """Relu, Sigmoid, Tanh, Softplus, Exp, Log, Sqrt, Rsqrt, Reciprocal, Erf, Sin, Cos, or the rows' Softmax."""

    def name(self, value: Value, *, is_broadcast: bool = False) -> str:
        """Return the name of a tensor that has the value's shape. A scalar gets one axis."""
        shape = value.shape or (1,)
        if not isinstance(value, Tensor):
            return self.write_constant(np.asarray(value, np.float32).reshape(shape), is_broadcast=is_broadcast)
        return value.name if value.stored == shape else self.write_reshape(value.name, shape)

    def as_tensor(self, value: Value) -> Tensor:
        return value if isinstance(value, Tensor) else Tensor(self.name(value), value.shape, value.shape or (1,))

    def transpose(self, source: Tensor, order: Sequence[int]) -> Tensor:
        shape = [source.shape[axis] for axis in order]
        moved = [axis for axis in order if source.shape[axis] > 1]
        kept = sorted(moved)
        if moved == kept:
            return source.view(*shape)
        squeezed = self.name(source.view(*(source.shape[axis] for axis in kept)))
        result = self.write_transpose(squeezed, [kept.index(axis) for axis in moved])
        return tensor(result, [source.shape[axis] for axis in moved]).view(*shape)

    def binary(self, kind: str, first: Value | float, second: Value | float) -> Tensor:
        """Combine two values, which are broadcast as in numpy."""
        values = [each if isinstance(each, Tensor) else np.asarray(each) for each in (first, second)]
        shape = np.broadcast_shapes(*(each.shape for each in values))
        tensors = [each for each in values if isinstance(each, Tensor)]
        is_flat = all(each.shape == shape or prod(each.shape) == 1 for each in values)
        # Where nothing but one number is broadcast, any layout serves, so the one at hand is kept.
        layout = max((each.stored for each in tensors), key=prod, default=()) if is_flat else ()
        layout = layout if layout and prod(layout) == prod(shape) else shape or (1,)
        names = []
        for value in values:
            if is_flat:
                own = layout if prod(value.shape) > 1 else (1,) * len(layout)
            else:
                own = (1,) * (len(shape) - len(value.shape)) + value.shape
            viewed = value.view(*own) if isinstance(value, Tensor) else value.reshape(own)
            names.append(self.name(viewed, is_broadcast=bool(tensors)))
        return Tensor(self.write_binary(kind, *names), shape, layout)

    def add(self, first: Value | float, second: Value | float) -> Tensor:
        return self.binary("Add", first, second)

    def subtract(self, first: Value | float, second: Value | float) -> Tensor:
        return self.binary("Sub", first, second)

    def multiply(self, *factors: Value | float) -> Tensor:
        result = self.binary("Mul", factors[0], factors[1])
        return self.multiply(result, *factors[2:]) if factors[2:] else result

    def clip(self, source: Tensor, low: float, high: float) -> Tensor:
        return self.binary("Min", self.binary("Max", source, low), high)

    def absolute(self, source: Tensor) -> Tensor:
        return self.binary("Max", source, self.subtract(0, source))

    def concat(self, values: Sequence[Value], axis: int) -> Tensor:
        parts = [self.as_tensor(value) for value in values if prod(value.shape)]
        if len(parts) == 1:
            return parts[0]
        shape = with_length(parts[0].shape, axis, sum(part.shape[axis] for part in parts))
        views = [part.around(axis) for part in parts]
        joined = self.write_concat([self.name(view) for view in views], 1)
        return tensor(joined, with_length(views[0].shape, 1, shape[axis])).view(*shape)

    def take(self, source: Tensor, indices: Sequence[int], axis: int) -> Tensor:
        """Select along one axis. No index may be negative."""
        length, runs = source.shape[axis], _runs(indices)
        if runs == [range(length)]:
            return source
        if len(runs) > _MOST_CROPS:
            return self.mix(source, (np.arange(length)[:, None] == np.array(indices)).astype(np.float32), axis)
        view = source.around(axis)
        name = self.name(view)
        parts = [tensor(self.write_crop(name, view.shape, run), with_length(view.shape, 1, len(run))) for run in runs]
        return self.concat(parts, 1).view(*with_length(source.shape, axis, len(indices)))

    def expand(self, source: Tensor, shape: Dims) -> Tensor:
        shape = np.broadcast_shapes(source.shape, shape)
        source = source.view(*(1,) * (len(shape) - len(source.shape)), *source.shape)
        for axis, length in enumerate(shape):
            source = source if source.shape[axis] == length else self.take(source, [0] * length, axis)
        return source

    def mix(self, source: Tensor, matrix: Array, axis: int) -> Tensor:
        """Replace one axis by its product with a constant matrix of inputs x outputs."""
        outer, length, inner = source.around(axis).shape
        rows = self.transpose(source.around(axis), (0, 2, 1)).view(outer * inner, length)
        product = tensor(self.write_dense(self.name(rows), matrix.astype(np.float32)), (outer * inner, matrix.shape[1]))
        result = self.transpose(product.view(outer, inner, matrix.shape[1]), (0, 2, 1))
        return result.view(*with_length(source.shape, axis, matrix.shape[1]))

    def reduce(self, kind: str, source: Tensor, axes: Sequence[int]) -> Tensor:
        """Return the Mean or Max over some axes, which are kept."""

        def over(source: Tensor, axis: int) -> Tensor:
            view = source.around(axis)
            if view.shape[1] == 1:
                return source
            result = tensor(self.write_reduce(kind, self.name(view), view.shape), with_length(view.shape, 1, 1))
            return result.view(*with_length(source.shape, axis, 1))

        return reduce(over, axes, source)

    def softmax(self, source: Tensor, axis: int) -> Tensor:
        outer, length, inner = source.around(axis).shape
        rows = self.transpose(source.around(axis), (0, 2, 1)).view(outer * inner, length)
        result = self.apply("Softmax", tensor(self.name(rows), rows.shape))
        return self.transpose(result.view(outer, inner, length), (0, 2, 1)).view(*source.shape)

    def matmul(self, first: Value, second: Value) -> Tensor:
        """Multiply as numpy's matmul does."""
        if isinstance(first, Tensor) and not isinstance(second, Tensor) and second.ndim == 2:
            return self.mix(first, second, -1)
        if isinstance(second, Tensor) and not isinstance(first, Tensor) and first.ndim == 2 <= len(second.shape):
            return self.mix(second, first.T, -2)
        left, right = self.as_tensor(first), self.as_tensor(second)
        rows, columns = left.shape[-2:-1], right.shape[-1:] if len(right.shape) > 1 else ()
        left, right = left if rows else left.view(1, *left.shape), right if columns else right.view(*right.shape, 1)
        stack = np.broadcast_shapes(left.shape[:-2], right.shape[:-2])
        left, right = (self.expand(each, (*stack, 1, 1)).view(prod(stack), *each.shape[-2:]) for each in (left, right))
        return self.stacked_product(left, right).view(*stack, *rows, *columns)

    def conv(self, conv: Conv, source: Tensor) -> Tensor:
        """Convolve a map of 1 x channels x height x width."""
        shape = Shape(*source.shape[1:])
        return self.from_map(self.write_conv(conv, self.to_map(source), shape), conv.shape(shape))

    def from_map(self, name: str, shape: Shape) -> Tensor:
        """Return one of the model's NHWC tensors as ONNX has it."""
        channels, height, width = shape
        return self.transpose(tensor(name, (height, width, channels)), (2, 0, 1)).view(1, *shape)

    def to_map(self, source: Tensor) -> str:
        """Return the name of the NHWC form of a tensor of 1 x channels x height x width."""
        return self.name(self.transpose(source.view(*source.shape[1:]), (1, 2, 0)))


def _runs(indices: Sequence[int]) -> list[range]:
    """Split a list into rising ranges."""
    runs: list[range] = []
    for index in map(int, indices):
        last = runs[-1] if runs else range(0)
        if last and index > last[-1] and (len(last) == 1 or index - last[-1] == last.step):
            runs[-1] = range(last.start, index + 1, index - last[-1])
        else:
            runs.append(range(index, index + 1))
    return runs
