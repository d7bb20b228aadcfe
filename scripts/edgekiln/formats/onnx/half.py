"""A float32 ONNX model in float16, with float32 inputs and outputs."""

from collections.abc import Iterator

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

from edgekiln.errors import KilnError

_LARGEST = float(np.finfo(np.float16).max)
# exp(10) fits float16, and tanh(softplus(10)) is already 1 in it.
_MISH_LIMIT = 10
# Other ops only move values or squash them, and are fused with these on a GPU.
_ROUNDED_OPS = ("Conv", "Add", "Mul")


def to_half(proto: onnx.ModelProto) -> onnx.ModelProto:
    """A copy whose weights and arithmetic are float16. Every TensorRT from 8.2 on, and onnxruntime, can read it."""
    if any(node.op_type == "QuantizeLinear" for node in proto.graph.node):
        raise ValueError("Q/DQ takes float32 only at this opset")
    result = onnx.ModelProto()
    result.CopyFrom(proto)
    graph = result.graph
    inner = {tensor.name: f"{tensor.name}/half" for tensor in (*graph.input, *graph.output)}
    nodes = [_cast(tensor.name, inner[tensor.name], TensorProto.FLOAT16) for tensor in graph.input]
    for node in graph.node:
        node.input[:] = [inner.get(name, name) for name in node.input]
        node.output[:] = [inner.get(name, name) for name in node.output]
        nodes.extend(_safe_form(node, graph))
    nodes += [_cast(inner[tensor.name], tensor.name, TensorProto.FLOAT) for tensor in graph.output]
    _replace_nodes(graph, nodes)

    scales = {name for node in graph.node if node.op_type == "Resize" for name in node.input[1:]}
    for tensor in graph.initializer:
        if tensor.data_type == TensorProto.FLOAT and tensor.name not in scales:
            _narrow(tensor)
    return result


def simulate_half(proto: onnx.ModelProto) -> onnx.ModelProto:
    """A float32 model that rounds and overflows where a GPU would, given one from `to_half`.

    onnxruntime on a CPU computes float16 layers in float32, which would hide an overflow from the accuracy gate.
    """
    result = onnx.ModelProto()
    result.CopyFrom(proto)
    graph = result.graph
    narrow = {tensor.name for tensor in graph.initializer if tensor.data_type == TensorProto.FLOAT16}
    for tensor in graph.initializer:
        if tensor.name in narrow:
            tensor.CopyFrom(numpy_helper.from_array(numpy_helper.to_array(tensor).astype(np.float32), tensor.name))
    nodes = []
    for node in graph.node:
        name = node.output[0]
        is_cast = node.op_type == "Cast"
        is_half = node.attribute[0].i == TensorProto.FLOAT16 if is_cast else not narrow.isdisjoint(node.input)
        if is_half:
            narrow.add(name)
        if is_half and is_cast:
            nodes += _rounded(node.input[0], name)
        elif is_half and node.op_type in _ROUNDED_OPS:
            node.output[0] = f"{name}/exact"
            nodes += [node, *_rounded(node.output[0], name)]
        else:
            nodes.append(node)
    _replace_nodes(graph, nodes)
    return result


def _safe_form(node: onnx.NodeProto, graph: onnx.GraphProto) -> Iterator[onnx.NodeProto]:
    name = node.output[0]
    if node.op_type == "Softplus":  # only Mish has one
        graph.initializer.append(numpy_helper.from_array(np.array(_MISH_LIMIT, np.float32), f"{name}/limit"))
        yield _node("Min", [node.input[0], f"{name}/limit"], f"{name}/limited")
        yield _node("Softplus", [f"{name}/limited"], name)
    elif node.op_type == "Clip":  # TensorRT 8.2 would read its float16 bounds as float32
        source, low, high = node.input
        yield _node("Max", [source, low], f"{name}/raised")
        yield _node("Min", [f"{name}/raised", high], name)
    else:
        yield node


def _narrow(tensor: TensorProto) -> None:
    values = numpy_helper.to_array(tensor)
    largest = float(np.abs(values).max(initial=0))
    if largest > _LARGEST:
        raise KilnError(
            f"The weights of {tensor.name.split('/')[0]} reach {largest:,.0f}, but fp16 ends at {_LARGEST:,.0f}. "
            "Set `precision: fp32`."
        )
    tensor.CopyFrom(numpy_helper.from_array(values.astype(np.float16), tensor.name))


def _rounded(source: str, name: str) -> list[onnx.NodeProto]:
    return [_cast(source, f"{name}/rounded", TensorProto.FLOAT16), _cast(f"{name}/rounded", name, TensorProto.FLOAT)]


def _node(kind: str, inputs: list[str], output: str) -> onnx.NodeProto:
    return helper.make_node(kind, inputs, [output], f"{output}/{kind}")


def _cast(source: str, output: str, to: int) -> onnx.NodeProto:
    return helper.make_node("Cast", [source], [output], f"{output}/Cast", to=to)


def _replace_nodes(graph: onnx.GraphProto, nodes: list[onnx.NodeProto]) -> None:
    count = len(graph.node)
    graph.node.extend(nodes)
    del graph.node[:count]
    del graph.value_info[:]
