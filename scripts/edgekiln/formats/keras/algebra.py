"""The operations that carried ONNX is translated to, as stock Keras layers."""

from collections.abc import Callable, Sequence
from functools import cached_property

import numpy as np

from edgekiln.formats.graphdef.carried.algebra import Algebra, Dims, Tensor, tensor
from edgekiln.formats.keras.scope import Scope
from edgekiln.formats.keras.series import SERIES
from edgekiln.model.graph import INPUT
from edgekiln.model.nodes import Conv, Shape
from edgekiln.runtime.arrays import Array

_MERGES = {"Add": "Add", "Sub": "Subtract", "Mul": "Multiply", "Max": "Maximum", "Min": "Minimum"}
_POOLS = {"Mean": "AveragePooling2D", "Max": "MaxPooling2D"}


class KerasAlgebra(Algebra):
    def __init__(self, scope: Scope, picture: Shape, write_conv: Callable[[Conv, str, Shape], str]) -> None:
        self.layer, self._picture, self._write_conv = scope.add, picture, write_conv
        self._constants: dict[tuple[Dims, bytes], str] = {}

    @cached_property
    def _one(self) -> str:
        """A 1 for each picture. Keras has no constants, so they are the weights of layers that read this."""
        channels, height, width = self._picture
        pixel = self.layer("Flatten", self.layer("Cropping2D", INPUT, cropping=((0, height - 1), (0, width - 1))))
        return self.layer(
            "Dense", pixel, weights=(np.zeros((channels, 1), np.float32), np.ones(1, np.float32)), units=1
        )

    def write_constant(self, values: Array, *, is_broadcast: bool) -> str:
        key = values.shape, values.tobytes()
        if key not in self._constants:
            self._constants[key] = self.write_reshape(self.write_dense(self._one, values.reshape(1, -1)), values.shape)
        return self._constants[key]

    def write_reshape(self, source: str, shape: Dims) -> str:
        return self.layer("Reshape", source, target_shape=tuple(map(int, shape)))

    def write_transpose(self, source: str, order: Sequence[int]) -> str:
        return self.layer("Permute", source, dims=tuple(axis + 1 for axis in order))

    def write_crop(self, source: str, shape: Dims, kept: range) -> str:
        cropped = self.layer("Cropping2D", source, cropping=((0, 0), (kept.start, shape[1] - 1 - kept[-1])))
        if kept.step == 1:
            return cropped
        return self.layer("MaxPooling2D", cropped, pool_size=(1, 1), strides=(1, kept.step))

    def write_concat(self, sources: Sequence[str], axis: int) -> str:
        return self.layer("Concatenate", *sources, axis=axis + 1)

    def write_binary(self, kind: str, first: str, second: str) -> str:
        return self.layer(_MERGES[kind], first, second)

    def write_reduce(self, kind: str, source: str, shape: Dims) -> str:
        return self.layer(_POOLS[kind], source, pool_size=(1, shape[1]))

    def write_dense(self, source: str, matrix: Array) -> str:
        return self.layer("Dense", source, weights=(matrix,), units=matrix.shape[1], use_bias=False)

    def write_conv(self, conv: Conv, source: str, shape: Shape) -> str:
        return self._write_conv(conv, source, shape)

    def stacked_product(self, first: Tensor, second: Tensor) -> Tensor:
        """Dot takes one pair of matrices for each picture."""
        count, rows, columns = *first.shape[:2], second.shape[2]
        products = []
        for index in range(count):
            pair = (self.name(self.take(each, [index], 0).view(*each.shape[1:])) for each in (first, second))
            products.append(tensor(self.layer("Dot", *pair, axes=(2, 1)), (rows, columns)).view(1, rows, columns))
        return self.concat(products, 0)

    def apply(self, kind: str, source: Tensor) -> Tensor:
        if kind in SERIES:
            return SERIES[kind](self, source)
        name = "exponential" if kind == "Exp" else kind.lower()
        return source._replace(name=self.layer("Activation", source.name, activation=name))
