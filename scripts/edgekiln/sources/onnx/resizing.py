"""The size at which a file is read, and the user's file at a size other than its own."""

import logging
from collections.abc import Sequence

import numpy as np
import onnx
import onnx_ir as ir
from onnx import numpy_helper
from onnx_ir.passes.common import RemoveUnusedNodesPass

from edgekiln.errors import KilnError
from edgekiln.sources.onnx.metadata import Metadata
from edgekiln.sources.onnx.port import Port
from edgekiln.sources.onnx.simplify import set_size
from edgekiln.sources.onnx.values import dims, feeding, node_name, operand

MAX_SIDE = 8192
_USUAL_SIDE = 640
log = logging.getLogger(__name__)


def choose_sizes(
    port: Port, wanted: Sequence[int] | None, metadata: Metadata, name: str
) -> tuple[tuple[int, int], tuple[int, int]]:
    """Return the width and height at which the file runs as it is, and those to build it at."""
    width, height = wanted or metadata.size or (_USUAL_SIDE, _USUAL_SIDE)
    own = port.width or width, port.height or height
    if not (wanted or metadata.size or (port.width and port.height)):
        log.warning("%s leaves its size open, so it is built at %dx%d. Set `size` to choose another.", name, *own)
    size = (width, height) if wanted else own
    if (side := max(*own, *size)) > MAX_SIDE:
        raise KilnError(f"{name} would have a side of {side:,} pixels, and the limit is {MAX_SIDE:,}. Make it smaller.")
    return own, size


def resized(
    proto: onnx.ModelProto, model: ir.Model, ends: Sequence[ir.Value], port: Port, size: tuple[int, int], name: str
) -> onnx.ModelProto:
    """Return the user's own nodes as far as `ends`, for another size. `model` is the file at its own size."""
    nodes = feeding(ends, lambda _: False)[0]
    for node in (node for node in model.graph if node in nodes):
        if node.op_type == "MatMul" and operand(node, 1) is None:
            raise KilnError(
                f"{name} is not fully convolutional: {node_name(node)} is attention, whose shapes were fixed at "
                f"{port.width}x{port.height}. Export it again at {size[0]}x{size[1]}, or with dynamic axes."
            )
    copy = ir.from_proto(proto)
    values = ir.convenience.create_value_mapping(copy.graph)
    outputs = [values[str(value.name)] for value in ends]
    for value in outputs:  # an output must declare a type
        value.type = value.type or ir.TensorType(next(iter(_weight_types(value)), ir.DataType.FLOAT))
    copy.graph.outputs[:] = outputs
    copy.graph.sort()
    result = ir.to_proto(RemoveUnusedNodesPass()(copy).model)
    shapes = {value.name: dims(value) for node in model.graph for value in node.outputs}
    for resize in (each for each in result.graph.node if each.op_type == "Resize" and any(each.input[3:])):
        before, after = shapes.get(resize.input[0]), shapes.get(resize.output[0])
        if before and after and ir.convenience.get_const_tensor(values[resize.input[3]]) is not None:
            scales = np.divide(after, before, dtype=np.float32)
            result.graph.initializer.append(numpy_helper.from_array(scales, f"{resize.output[0]}/scales"))
            resize.input[2:] = [result.graph.initializer[-1].name]
    set_size(result, port, size)
    return result


def _weight_types(value: ir.Value) -> list[ir.DataType]:
    node = value.producer()
    tensors = [ir.convenience.get_const_tensor(each) for each in (node.inputs if node else ()) if each]
    return [tensor.dtype for tensor in tensors if tensor is not None]
