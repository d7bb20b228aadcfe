"""Cuts a part out of the imported graph, as the ONNX that an opaque node or a tail carries."""

from collections.abc import Mapping, Sequence

import numpy as np
import onnx
import onnx_ir as ir
from onnx import TensorProto, helper, numpy_helper

from edgekiln.model.nodes import Shape
from edgekiln.sources.onnx.values import dims


def extract(model: ir.Model, inputs: Sequence[ir.Value], outputs: Sequence[ir.Value]) -> onnx.ModelProto:
    """Return the nodes between some values, with the user's names and none of the exporter's notes."""
    graph = ir.convenience.extract(model.graph, inputs, outputs)
    graph.name, graph.doc_string = "carried", None
    graph.metadata_props.clear()
    for node in graph.all_nodes():  # these notes hold stack traces, with paths of the user's machine
        node.doc_string = None
        node.metadata_props.clear()
        for value in (*filter(None, node.inputs), *node.outputs):
            value.metadata_props.clear()
    proto = ir.to_proto(ir.Model(graph, ir_version=model.ir_version))
    for written in proto.graph.node:
        written.name = written.name or written.output[0]
    proto.graph.initializer.sort(key=lambda tensor: tensor.name)
    return proto


def carry(model: ir.Model, inputs: Mapping[ir.Value, Shape], outputs: Mapping[ir.Value, Shape | None]) -> bytes:
    """Return ONNX that takes our maps. An output becomes a map of the given shape, or float32 with a batch axis."""
    proto = extract(model, list(inputs), list(outputs))
    graph = proto.graph
    has_branches = any(each.HasField("g") for node in graph.node for each in node.attribute)
    for (value, shape), declared in zip(inputs.items(), graph.input, strict=True):
        if dims(value) != (1, *shape) or has_branches:  # a branch finds its inputs by name, so they must stay
            declared.CopyFrom(helper.make_tensor_value_info(f"{value.name}/map", TensorProto.FLOAT, [1, *shape]))
            target = _constant(graph, f"{value.name}/shape", dims(value) or ())
            graph.node.insert(0, _node("Reshape", [declared.name, target], str(value.name)))
    for (value, result), declared in zip(outputs.items(), graph.output, strict=True):
        name, sizes = str(value.name), [size if isinstance(size, int) else None for size in value.shape or ()]
        if value.dtype != ir.DataType.FLOAT:
            graph.node.append(_node("Cast", [name], name := f"{name}/float", to=TensorProto.FLOAT))
        if result and sizes != [1, *result]:
            sizes = [1, *result]
            target = _constant(graph, f"{name}/map_shape", [1, *result])
            graph.node.append(_node("Reshape", [name, target], name := f"{name}/as_map"))
        elif not result and needs_batch_axis(value):
            sizes = [1, *sizes]
            graph.node.append(
                _node("Unsqueeze", [name, _constant(graph, f"{name}/axis", [0])], name := f"{name}/batch")
            )
        declared.CopyFrom(helper.make_tensor_value_info(name, TensorProto.FLOAT, sizes))
    return proto.SerializeToString()


def needs_batch_axis(value: ir.Value) -> bool:
    """Return whether an output lacks a first axis of 1 with more behind it."""
    return value.shape is None or len(value.shape) < 2 or value.shape[0] != 1


def _node(kind: str, inputs: list[str], output: str, **attributes: int) -> onnx.NodeProto:
    return helper.make_node(kind, inputs, [output], output, None, None, None, **attributes)


def _constant(graph: onnx.GraphProto, name: str, values: Sequence[int]) -> str:
    graph.initializer.append(numpy_helper.from_array(np.array(values, np.int64), name))
    return name
