"""Lifts the body of an imported graph into our own nodes."""

from collections.abc import Iterable

import numpy as np
import onnx_ir as ir

from edgekiln.model.graph import INPUT
from edgekiln.model.nodes import Activate, Shape
from edgekiln.sources.onnx.builder import Builder
from edgekiln.sources.onnx.curves import find_curve
from edgekiln.sources.onnx.ops import LIFTS, affine, is_learned
from edgekiln.sources.onnx.port import Normalization
from edgekiln.sources.onnx.selections import MOVES, Selection, move
from edgekiln.sources.onnx.values import feeding, map_shape, node_name, variables


def find_body(graph: ir.Graph) -> set[ir.Node]:
    """Return the learned layers and all that feeds them. The rest is the tail."""
    return feeding((node.outputs[0] for node in graph if is_learned(node)), lambda _: False)[0]


def find_cut(graph: ir.Graph, body: set[ir.Node]) -> list[ir.Value]:
    """Return the values of the body that the tail reads."""
    return feeding(graph.outputs, lambda value: value.producer() in body)[1]


def lift(model: ir.Model, body: set[ir.Node], normalization: Normalization, name: str) -> Builder:
    picture = map_shape(model.graph.inputs[0])
    assert picture
    builder = Builder(model, name, picture)
    builder.maps[model.graph.inputs[0]] = _normalize(builder, picture, normalization)
    for node in (node for node in model.graph if node in body):
        if node.outputs[0] in builder.maps or node in builder.foreign or not variables(node) or _select(builder, node):
            continue
        if map_shape(node.outputs[0]) and not _activate(builder, node) and node.op_type in LIFTS:
            _note(builder, node, LIFTS[node.op_type](builder, node))
    return builder


def lift_last_activations(builder: Builder, ends: Iterable[ir.Value]) -> None:
    """Lift the batch-norm, the bias and the activation that follow each last layer, which a tail need not carry."""
    for value in ends:
        while value.consumers() and not value.is_graph_output() and builder.is_map(value):
            node, *others = value.consumers()
            if node.outputs[0] in builder.maps or _activate(builder, node) or others:
                break
            if not _note(builder, node, affine(builder, node)):
                break
            value = node.outputs[0]


def _normalize(builder: Builder, picture: Shape, normalization: Normalization) -> str:
    """Return what the user's file gets, made from RGB or grey in 0..1."""
    gain, shift = 255 / np.array(normalization.std), -np.array(normalization.mean) / normalization.std
    if normalization.color == "bgr":
        return builder.add_linear("normalize", INPUT, np.diag(gain)[:, ::-1, None, None], shift)
    return builder.add_affine("normalize", INPUT, gain, shift) if (gain != 1).any() or shift.any() else INPUT


def _note(builder: Builder, node: ir.Node, tensor: str | None) -> bool:
    if tensor:
        builder.maps[node.outputs[0]] = tensor
    return bool(tensor)


def _select(builder: Builder, node: ir.Node) -> bool:
    """Note the outputs of a node that only moves the values of one map. A concat of whole maps is not one."""
    data = node.inputs if node.op_type == "Concat" else node.inputs[:1]
    if node.op_type not in MOVES or (node.op_type == "Concat" and not all(each in builder.selections for each in data)):
        return False
    inputs = [selection for value in data if value and (selection := builder.selection_of(value))]
    if len(inputs) < len(data) or len({selection.source for selection in inputs}) > 1:
        return False
    outputs = move(node, [selection.indices for selection in inputs])
    for value, indices in zip(node.outputs, outputs or (), strict=False):
        builder.selections[value] = Selection(inputs[0].source, indices)
    return bool(outputs)


def _activate(builder: Builder, node: ir.Node) -> bool:
    """Lift an activation that begins with this node. Its inner values are marked as done; nothing else reads them."""
    source, *others = dict.fromkeys(variables(node))
    curve = None if others else find_curve(node)
    if not (curve and builder.is_map(source)):
        return False
    if not curve.activation:
        builder.foreign.update(curve.nodes)
        return True
    tensor = builder.add(Activate, node_name(curve.nodes[-1]), builder.maps[source], activation=curve.activation)
    builder.maps |= {each.outputs[0]: tensor for each in curve.nodes}
    return True
