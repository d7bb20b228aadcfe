"""Running an ONNX model in onnxruntime on the CPU."""

from collections.abc import Callable
from typing import Any

import onnx
import onnxruntime
from onnx import helper

from edgekiln.runtime.arrays import Array, Network
from edgekiln.runtime.tasks.pictures import to_float


def open_session(proto: onnx.ModelProto, quiet: bool = False) -> onnxruntime.InferenceSession:
    """A session that computes each run on the calling thread, and gives the same results on any CPU with AVX2.

    Call it from several threads to use several cores. A quiet one logs no error that it raises.
    """
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    options.log_severity_level = 4 if quiet else 3
    # onnxruntime's integer kernels saturate on some CPUs. Leaving Q/DQ in float gives the file's own meaning.
    options.add_session_config_entry("session.disable_quant_qdq", "1")
    # Higher levels choose layouts and fused kernels by the CPU, and so would add floats up in another order.
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_BASIC
    return onnxruntime.InferenceSession(
        _without_softmax(proto).SerializeToString(), options, providers=["CPUExecutionProvider"]
    )


def onnx_network(proto: onnx.ModelProto, feed: Callable[[Array], Array] = to_float) -> Network:
    """A function from prepared pixels to the model's outputs, each without its batch axis."""
    session = open_session(proto)
    name = session.get_inputs()[0].name
    return lambda pixels: [output[0] for output in session.run(None, {name: feed(pixels)})]


def _without_softmax(proto: onnx.ModelProto) -> onnx.ModelProto:
    """Softmax adds up as many values at once as the CPU's vectors hold. Its parts do not."""
    if all(node.op_type != "Softmax" for node in proto.graph.node):
        return proto
    result, opset = (
        onnx.ModelProto(),
        next(each.version for each in proto.opset_import if each.domain in ("", "ai.onnx")),
    )
    result.CopyFrom(proto)
    del result.graph.node[:]
    for node in proto.graph.node:
        result.graph.node.extend(_softmax_parts(node, opset) if node.op_type == "Softmax" else [node])
    return result


def _softmax_parts(node: onnx.NodeProto, opset: int) -> list[onnx.NodeProto]:
    """Before opset 13, the axis and all later ones count as one."""
    (source,), (result,), nodes = node.input, node.output, list[onnx.NodeProto]()
    axis = next((each.i for each in node.attribute), -1 if opset >= 13 else 1)

    def op(kind: str, *inputs: str, **attributes: Any) -> str:
        nodes.append(helper.make_node(kind, inputs, [f"{result}/part{len(nodes)}"], **attributes))
        return str(nodes[-1].output[0])

    values, axes = (source, [axis]) if opset >= 13 else (op("Flatten", source, axis=axis), [1])

    def reduce(kind: str, tensor: str, input_since: int) -> str:
        return (
            op(kind, tensor, op("Constant", value_ints=axes)) if opset >= input_since else op(kind, tensor, axes=axes)
        )

    powers = op("Exp", op("Sub", values, reduce("ReduceMax", values, 18)))
    shares = op("Div", powers, reduce("ReduceSum", powers, 13))
    if opset < 13:
        op("Reshape", shares, op("Shape", source))
    nodes[-1].output[0] = result
    return nodes
