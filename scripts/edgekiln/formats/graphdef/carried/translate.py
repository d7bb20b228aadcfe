"""Walks carried ONNX, and hands each node to its function in the table."""

from collections.abc import Sequence

import numpy as np
import onnx
from onnx import numpy_helper

from edgekiln.errors import KilnError
from edgekiln.formats.graphdef.carried import arithmetic, layout, spatial
from edgekiln.formats.graphdef.carried.algebra import Algebra, Tensor, Value
from edgekiln.formats.graphdef.carried.call import Call, Operator, UnsupportedFormError
from edgekiln.formats.onnx.carried import opset_of
from edgekiln.model.graph import Model
from edgekiln.model.nodes import Opaque
from edgekiln.text import printable

OPERATORS: dict[str, Operator] = arithmetic.OPERATORS | layout.OPERATORS | spatial.OPERATORS


class UntranslatableError(KilnError):
    """The message names the user's node, and says what has no translation."""


def translate_opaque(model: Model, node: Opaque, sources: Sequence[str], algebra: Algebra) -> str:
    """Take the names of the node's NHWC inputs, and return the name of its NHWC result."""
    maps = [algebra.from_map(source, model.shapes[name]) for source, name in zip(sources, node.inputs, strict=True)]
    (result,) = translate(onnx.load_from_string(node.onnx), maps, algebra)
    return algebra.to_map(result)


def translate_tail(model: Model, algebra: Algebra) -> list[str]:
    """Return the names of the spec's tensors. The batch axis takes the place of each one's first axis, of 1."""
    assert model.tail
    maps = [algebra.from_map(name, model.shapes[name]) for name in model.tail.inputs]
    results = translate(onnx.load_from_string(model.tail.onnx), maps, algebra)
    return [algebra.name(result.view(*result.shape[1:])) for result in results]


def translate(carried: onnx.ModelProto, inputs: Sequence[Tensor], algebra: Algebra) -> list[Tensor]:
    graph = carried.graph
    values: dict[str, Value] = {each.name: numpy_helper.to_array(each) for each in graph.initializer}
    values |= {each.name: value for each, value in zip(graph.input, inputs, strict=True)}
    read = {name for node in graph.node for name in node.input} | {each.name for each in graph.output}
    for node in graph.node:
        call = Call(node, [values[name] if name else None for name in node.input], algebra)
        try:
            results = _translate_node(call, opset_of(carried))
            if (read - {""}).intersection(node.output[len(results) :]):
                raise UnsupportedFormError(f"with {len(node.output)} outputs")
        except UnsupportedFormError as error:
            form = f"{node.op_type} {error}".strip()
            raise UntranslatableError(
                printable(f"node {node.name or node.output[0]}: edgekiln cannot translate {form} to TensorFlow.")
            ) from None
        values.update(zip(node.output, results, strict=False))
    return [algebra.as_tensor(values[each.name]) for each in graph.output]


def _translate_node(call: Call, opset: int) -> Sequence[Value]:
    node = call.node
    has_bodies = any(attribute.HasField("g") for attribute in node.attribute)
    if node.domain not in ("", "ai.onnx") or has_bodies or node.op_type.startswith("Random"):
        raise UnsupportedFormError
    if not any(isinstance(value, Tensor) for value in call.inputs):
        from onnx.reference import ReferenceEvaluator  # slow to load, and few models need it

        feeds = {name: value for name, value in zip(node.input, call.inputs, strict=True) if name}
        return [np.asarray(value) for value in ReferenceEvaluator(node, opsets={"": opset}).run(None, feeds)]
    if node.op_type not in OPERATORS:
        raise UnsupportedFormError
    results = OPERATORS[node.op_type](call)
    return results if isinstance(results, list) else [results]
