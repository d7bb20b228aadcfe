"""Copies a picture or a hard sigmoid that goes into a concat, and a tensor that one layer reads twice.

A concat and its inputs share one fix position, as do a pool and its input. The picture's position is fixed by the
board and a hard sigmoid's by the DPU, so they would saturate whatever is joined to them. A tensor in two concats needs
no copy: both take one position. AMD's compiler expects one edge between two nodes.
"""

from dataclasses import replace

from edgekiln.model.activations import HARD_SIGMOID
from edgekiln.model.graph import INPUT, Model
from edgekiln.model.nodes import Add, Concat, MaxPool, Mul, Node, Upsample
from edgekiln.model.passes.edit import copier, each_node, substitute


def untie(model: Model) -> Model:
    return each_node(model, _untie)


def _untie(model: Model, node: Node) -> Model:
    if not isinstance(node, Concat | Add | Mul):
        return model
    inputs, copies = list(node.inputs), []
    for index, name in enumerate(node.inputs):
        if name in node.inputs[:index] or (isinstance(node, Concat) and _has_fixed_position(model, name)):
            inputs[index] = f"{node.name}_copy{index}"
            copies.append(copier(inputs[index], name, model.shapes[name].channels, node.line))
    return substitute(model, {node.name: [*copies, replace(node, inputs=tuple(inputs))]}) if copies else model


def _has_fixed_position(model: Model, name: str) -> bool:
    while isinstance(node := model.by_name.get(name), MaxPool | Upsample):
        name = node.inputs[0]
    return node.activation == HARD_SIGMOID if node else name == INPUT
