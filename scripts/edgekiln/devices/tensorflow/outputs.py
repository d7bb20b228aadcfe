"""Gives the outputs of a `tensors` model the shapes that the user's file has, in place of NHWC."""

from dataclasses import replace

import numpy as np
from onnx import TensorProto, helper, numpy_helper

from edgekiln.formats.onnx.carried import OPSET
from edgekiln.model.graph import Model, Tail
from edgekiln.runtime.tasks.tensors import TensorHead


def with_own_shapes(model: Model) -> Model:
    """Return a model whose outputs come from a tail, if they are the user's own. A tail is in ONNX's layout."""
    heads = [head for head in model.spec.heads if isinstance(head, TensorHead)]
    if model.tail or not heads:
        return model
    maps = {head.output: f"{head.output}_nhwc" for head in heads}
    graph = helper.make_graph([], "outputs", [], [])
    for head in heads:
        shape = head.shape if head.shape[:1] == (1,) else (1, *head.shape)
        graph.input.append(
            helper.make_tensor_value_info(maps[head.output], TensorProto.FLOAT, (1, *model.shapes[head.output]))
        )
        graph.initializer.append(numpy_helper.from_array(np.array(shape, np.int64), f"{head.output}_shape"))
        graph.node.append(helper.make_node("Reshape", [maps[head.output], f"{head.output}_shape"], [head.output]))
        graph.output.append(helper.make_tensor_value_info(head.output, TensorProto.FLOAT, shape))
    carried = helper.make_model(graph, opset_imports=[helper.make_opsetid("", OPSET)])
    nodes = tuple(
        replace(node, name=maps.get(node.name, node.name), inputs=tuple(maps.get(name, name) for name in node.inputs))
        for node in model.nodes
    )
    return replace(model, nodes=nodes, tail=Tail(tuple(maps.values()), carried.SerializeToString()))
