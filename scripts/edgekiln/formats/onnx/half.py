"""A float32 ONNX model in float16, with float32 inputs and outputs."""

from collections.abc import Iterable, Iterator

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

from edgekiln.errors import KilnError
from edgekiln.formats.onnx.carried import is_carried

_LARGEST = float(np.finfo(np.float16).max)
# exp(10) fits float16, and tanh(softplus(10)) is already 1 in it.
_MISH_LIMIT = 10
# Other ops only move values or squash them, and are fused with these on a GPU.
_ROUNDED_OPS = ("Conv", "ConvTranspose", "Add", "Mul")


def to_half(proto: onnx.ModelProto) -> onnx.ModelProto:
    """A copy whose weights and arithmetic are float16. Every TensorRT from 8.2 on, and onnxruntime, can read it.

    The ONNX that the model carries stays in float32: attention can overflow, and a tail's pixels would lose digits.
    """
    if any(node.op_type == "QuantizeLinear" for node in proto.graph.node):
        raise ValueError("Q/DQ takes float32 only at this opset")
    result = onnx.ModelProto()
    result.CopyFrom(proto)
    graph = result.graph
    halves = [node for node in graph.node if not is_carried(node)]
    scales = {name for node in halves if node.op_type == "Resize" for name in node.input[1:]}
    read = {name for node in halves for name in node.input}
    # A tensor that is needed in both precisions keeps its name in float32.
    floats = {tensor.name for tensor in (*graph.input, *graph.output)}
    floats |= {name for node in graph.node if is_carried(node) for name in (*node.input, *node.output) if name}
    inner, ends = {name: f"{name}/half" for name in floats}, {tensor.name for tensor in graph.output}

    def narrowed(names: Iterable[str]) -> list[onnx.NodeProto]:
        return [_cast(name, inner[name], TensorProto.FLOAT16) for name in names if name in read]

    nodes, late = narrowed(tensor.name for tensor in graph.input), set()
    carried_reads = {name for node in graph.node if is_carried(node) for name in node.input}
    for node in graph.node:
        if is_carried(node):
            nodes += [node, *narrowed(node.output)]
            continue
        widened = [_cast(inner[name], name, TensorProto.FLOAT) for name in node.output if name in carried_reads]
        late |= ends.intersection(node.output) - carried_reads
        node.input[:] = [inner.get(name, name) for name in node.input]
        node.output[:] = [inner.get(name, name) for name in node.output]
        nodes += [*_safe_form(node, graph), *widened]
    nodes += [_cast(inner[each.name], each.name, TensorProto.FLOAT) for each in graph.output if each.name in late]
    _replace_nodes(graph, nodes)

    for tensor in graph.initializer:
        if tensor.data_type == TensorProto.FLOAT and tensor.name not in scales and tensor.name not in floats:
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
        is_cast = node.op_type == "Cast" and not is_carried(node)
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
    if node.op_type == "Softplus":  # of our own nodes, only Mish has one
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
            f"The weights of {tensor.name.rpartition('/')[0]} reach {largest:,.0f}, but fp16 ends at {_LARGEST:,.0f}. "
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
