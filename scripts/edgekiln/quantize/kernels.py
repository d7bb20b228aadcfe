"""Runs one node in float, between the tensors that layer-wise reconstruction holds."""

from collections.abc import Callable, Mapping

import numpy as np
from onnx import helper

from edgekiln.formats.onnx.quick import QuickWriter
from edgekiln.formats.onnx.session import open_session
from edgekiln.model.graph import Model
from edgekiln.model.nodes import Node
from edgekiln.runtime.arrays import Array

Kernel = Callable[[Mapping[str, Array]], Array]  # from a picture's held tensors to the node's
_LARGEST_HALF = 65504


def float_kernel(model: Model, node: Node, steps: Mapping[str, float]) -> Kernel:
    """Tensors with a step are held as int8, and the others as float16."""
    writer = QuickWriter(model)
    graph = writer.proto.graph
    half, single, byte = (helper.np_dtype_to_tensor_dtype(np.dtype(kind)) for kind in ("f2", "f4", "i1"))
    inputs = {}
    for name in dict.fromkeys(node.inputs):
        graph.input.append(
            helper.make_tensor_value_info(name, byte if name in steps else half, [1, *model.shapes[name]])
        )
        if name in steps:
            inputs[name] = writer.op("DequantizeLinear", name, writer.constant(steps[name]))
        else:
            inputs[name] = writer.op("Cast", name, to=single)
    result = writer.node(node, [inputs[name] for name in node.inputs])
    if node.name in steps:
        result = writer.op("QuantizeLinear", result, writer.constant(steps[node.name]), writer.constant(0, np.int8))
    else:
        result = writer.op("Cast", writer.clip(result, -_LARGEST_HALF, _LARGEST_HALF), to=half)
    graph.output.append(helper.make_tensor_value_info(result, byte if node.name in steps else half, None))
    session = open_session(writer.proto)
    # The copy frees the result from the session's memory pool, which would otherwise live as long as it does.
    return lambda tensors: session.run(None, {name: tensors[name][None] for name in inputs})[0][0].copy()
