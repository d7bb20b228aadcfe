"""Small questions about the values and nodes of an imported graph."""

from collections.abc import Callable, Iterable, Iterator

import onnx_ir as ir

from edgekiln.model.nodes import Shape
from edgekiln.runtime.arrays import Array


def constant(value: ir.Value | None) -> Array | None:
    return None if value is None or value.const_value is None else value.const_value.numpy()


def operand(node: ir.Node, index: int) -> Array | None:
    """Return a node's input if it is there and is constant."""
    return constant(node.inputs[index]) if index < len(node.inputs) else None


def dims(value: ir.Value) -> tuple[int, ...] | None:
    """Return the shape, if all of it is known."""
    return value.shape.numpy() if value.shape is not None and value.shape.is_static() else None


def map_shape(value: ir.Value) -> Shape | None:
    """Return the shape of a float32 value that is one picture's feature map, or one picture's vector."""
    match dims(value) if value.dtype == ir.DataType.FLOAT else None:
        case (1, channels, height, width) if channels * height * width:
            return Shape(channels, height, width)
        case (1, channels) if channels:
            return Shape(channels, 1, 1)
    return None


def variables(node: ir.Node) -> list[ir.Value]:
    """Return the node's inputs that depend on the picture, with those that its branches and loops read."""
    return [value for value in _reads(node) if value.const_value is None]


def feeding(ends: Iterable[ir.Value], stop: Callable[[ir.Value], bool]) -> tuple[set[ir.Node], list[ir.Value]]:
    """Walk back from some values. Return the nodes that were passed, and the values at which `stop` ended the walk."""
    nodes: set[ir.Node] = set()
    stops: dict[ir.Value, None] = {}
    waiting = list(ends)[::-1]
    while waiting:
        value = waiting.pop()
        if value.const_value is not None or value in stops:
            continue
        if stop(value) or (node := value.producer()) is None:
            stops[value] = None
        elif node not in nodes:
            nodes.add(node)
            waiting += variables(node)[::-1]
    return nodes, list(stops)


def node_name(node: ir.Node) -> str:
    return str(node.name or node.outputs[0].name)


def _reads(node: ir.Node) -> Iterator[ir.Value]:
    yield from filter(None, node.inputs)
    for attribute in node.attributes.values():
        if attribute.type == ir.AttributeType.GRAPH:
            inner = (value for each in attribute.as_graph().all_nodes() for value in each.inputs if value)
            yield from (value for value in inner if value.graph is node.graph)
