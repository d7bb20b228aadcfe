"""The operations that carried ONNX is translated to, as ops of a GraphDef."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from edgekiln.formats.graphdef.carried.algebra import Algebra, Dims, Tensor, tensor
from edgekiln.formats.graphdef.protos import INT32
from edgekiln.model.nodes import Conv, Shape
from edgekiln.runtime.arrays import Array

if TYPE_CHECKING:
    from edgekiln.formats.graphdef.writer import GraphWriter

_BINARY = {"Add": "AddV2", "Max": "Maximum", "Min": "Minimum"}


class GraphAlgebra(Algebra):
    def __init__(self, writer: "GraphWriter") -> None:
        self.writer = writer

    def write_constant(self, values: Array, *, is_broadcast: bool) -> str:
        constant = self.writer.constant("value", values[None])
        if is_broadcast:
            return constant
        return self.writer.op("Tile", constant, self.writer.batch_by([1] * values.ndim), Tmultiples=INT32)

    def write_reshape(self, source: str, shape: Dims) -> str:
        return self.writer.reshape(source, shape)

    def write_transpose(self, source: str, order: Sequence[int]) -> str:
        return self.writer.transpose(source, [0, *(axis + 1 for axis in order)])

    def write_crop(self, source: str, shape: Dims, kept: range) -> str:
        bounds = {"begin": [0, 0, kept.start], "end": [0, 0, kept.stop], "strides": [1, 1, kept.step]}
        constants = (self.writer.constant(role, values) for role, values in bounds.items())
        return self.writer.op("StridedSlice", source, *constants, Index=INT32, begin_mask=0b11, end_mask=0b11)

    def write_concat(self, sources: Sequence[str], axis: int) -> str:
        return self.writer.op("ConcatV2", *sources, self.writer.constant("axis", axis + 1), N=len(sources), Tidx=INT32)

    def write_binary(self, kind: str, first: str, second: str) -> str:
        return self.writer.op(_BINARY.get(kind, kind), first, second)

    def write_reduce(self, kind: str, source: str, shape: Dims) -> str:
        return self.writer.op(kind, source, self.writer.constant("axes", [2]), Tidx=INT32, keep_dims=True)

    def write_dense(self, source: str, matrix: Array) -> str:
        return self.writer.op("BatchMatMulV2", source, self.writer.constant("matrix", matrix))

    def write_conv(self, conv: Conv, source: str, shape: Shape) -> str:
        return self.writer.carried_conv(conv, source, shape)

    def stacked_product(self, first: Tensor, second: Tensor) -> Tensor:
        product = self.writer.op("BatchMatMulV2", self.name(first), self.name(second))
        return tensor(product, (*first.shape[:2], second.shape[2]))

    def apply(self, kind: str, source: Tensor) -> Tensor:
        return source._replace(name=self.writer.op(kind, source.name))
