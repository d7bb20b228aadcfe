"""Puts batch-norm and dropout that were exported in training mode into inference mode."""

import onnx
from onnx import numpy_helper

from edgekiln.sources.onnx.load import all_graphs, all_nodes


def to_inference_mode(proto: onnx.ModelProto) -> list[str]:
    """Change the model in place, and return the names of the nodes that were in training mode."""
    constants = {tensor.name: tensor for graph in all_graphs(proto) for tensor in graph.initializer}
    constants |= {node.output[0]: node.attribute[0].t for node in all_nodes(proto) if _is_constant(node)}
    changed, dropped = [], set()
    for node in all_nodes(proto):
        if node.op_type == "BatchNormalization":
            modes = [each for each in node.attribute if each.name == "training_mode" and each.i]
            if not (modes or node.output[1:]):
                continue
            for mode in modes:
                mode.i = 0
            dropped.update(node.output[1:])
            del node.output[1:]
        elif node.op_type == "Dropout" and any(node.input[2:]):
            if node.input[2] in constants and not numpy_helper.to_array(constants[node.input[2]]).any():
                continue
            del node.input[1:]
        else:
            continue
        changed.append(node.name or node.output[0])
    for statistic in [output for output in proto.graph.output if output.name in dropped]:
        proto.graph.output.remove(statistic)
    return changed


def _is_constant(node: onnx.NodeProto) -> bool:
    return node.op_type == "Constant" and any(each.name == "value" for each in node.attribute[:1])
