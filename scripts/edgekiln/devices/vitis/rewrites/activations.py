"""The DPU runs an activation only as the end of a convolution, or ReLU as the end of a sum."""

from dataclasses import replace

from edgekiln.devices.vitis.fit import ADD_ACTIVATIONS
from edgekiln.model.activations import LINEAR
from edgekiln.model.graph import Model
from edgekiln.model.nodes import Activate, Add, Conv, Mul, Node
from edgekiln.model.passes.edit import copier, each_node, substitute


def move_activations(model: Model) -> Model:
    return each_node(model, _move)


def _move(model: Model, node: Node) -> Model:
    channels = model.shapes[node.name].channels
    fused = ADD_ACTIVATIONS if isinstance(node, Add) else ("linear",)
    if isinstance(node, Add | Mul) and node.activation.kind not in fused:
        total = replace(node, name=f"{node.name}_total", activation=LINEAR)
        return substitute(
            model, {node.name: [total, copier(node.name, total.name, channels, node.line, node.activation)]}
        )
    if not isinstance(node, Activate):
        return model
    source = model.by_name.get(node.inputs[0])
    if source and _can_end_with(model, source, node):
        return substitute(model, {node.name: [replace(source, name=node.name, activation=node.activation)]})
    return substitute(model, {node.name: [copier(node.name, node.inputs[0], channels, node.line, node.activation)]})


def _can_end_with(model: Model, source: Node, node: Activate) -> bool:
    fuses = isinstance(source, Conv) or (isinstance(source, Add) and node.activation.kind in ADD_ACTIVATIONS)
    unshared = model.readers[source.name] == [node] and source.name not in model.outputs
    return fuses and unshared and source.activation == LINEAR
