"""Frees the batch axis of an ONNX model."""

import onnx


def free_batch(proto: onnx.ModelProto) -> onnx.ModelProto:
    """A copy that takes any number of pictures. No node that we write depends on that number."""
    result = onnx.ModelProto()
    result.CopyFrom(proto)
    del result.graph.value_info[:]
    for tensor in (*result.graph.input, *result.graph.output):
        tensor.type.tensor_type.shape.dim[0].dim_param = "batch"
    return result
