"""Reads the declared shapes of an ONNX model's inputs and outputs."""

from collections.abc import Iterable

import onnx


def declared_shapes(tensors: Iterable[onnx.ValueInfoProto]) -> dict[str, list[int]]:
    """Each tensor's shape by name, in order, with -1 for a free axis."""
    return {tensor.name: [axis.dim_value or -1 for axis in tensor.type.tensor_type.shape.dim] for tensor in tensors}
