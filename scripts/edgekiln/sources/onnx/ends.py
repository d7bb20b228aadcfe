"""Finishes a lifted graph for its task: where it ends, and what decodes its outputs."""

from dataclasses import replace
from typing import NamedTuple

import onnx_ir as ir

from edgekiln.errors import KilnError
from edgekiln.model.graph import INPUT, Tail
from edgekiln.model.nodes import Activate, Node
from edgekiln.model.passes.edit import reading
from edgekiln.runtime.tasks.classification import ClassHead
from edgekiln.runtime.tasks.decoders import Decoder
from edgekiln.runtime.tasks.tensors import TensorHead
from edgekiln.sources.onnx.builder import Builder
from edgekiln.sources.onnx.carry import carry
from edgekiln.sources.onnx.fuse import fuse, needed
from edgekiln.sources.onnx.heads import Head
from edgekiln.sources.onnx.selections import RESHAPES
from edgekiln.sources.onnx.values import dims, feeding, map_shape, variables

_SOFTMAXES = ("Softmax", "LogSoftmax")


class Ends(NamedTuple):
    nodes: list[Node]
    heads: tuple[Decoder, ...]
    values: dict[str, ir.Value]  # for each output of the nodes, the value that it holds
    tail: Tail | None = None


class Scores(NamedTuple):
    """A file's one output, where that is a vector."""

    logits: ir.Value
    squash: str | None  # the Softmax or LogSoftmax after them, or the Sigmoid that made them


def find_scores(graph: ir.Graph) -> Scores | None:
    value, squash = graph.outputs[0], None
    sizes = dims(value)
    if graph.outputs[1:] or not sizes or sum(size > 1 for size in sizes) != 1:
        return None
    while (node := value.producer()) and (node.op_type in RESHAPES or (node.op_type in _SOFTMAXES and not squash)):
        if node.op_type in _SOFTMAXES:
            squash = node.op_type
            if (dims(value) or (1,))[node.attributes.get_int("axis", -1)] == 1:  # it is not over the classes
                return None
        value = variables(node)[0]
    if not (node and (shape := map_shape(value)) and shape[1:] == (1, 1)):
        return None
    return Scores(value, squash or ("Sigmoid" if node.op_type == "Sigmoid" else None))


def detector_ends(builder: Builder, heads: tuple[Head, ...]) -> Ends:
    by_name = ir.convenience.create_value_mapping(builder.model.graph)
    values = [by_name[name] for head in heads for name in head.tensors]
    nodes, names = _fused(builder, [builder.map_of(value) for value in values])
    ours = dict(zip((value.name for value in values), names, strict=True))
    renamed = (type(head)._make([*(ours[name] for name in head.tensors), *head[len(head.tensors) :]]) for head in heads)
    return Ends(nodes, tuple(renamed), dict(zip(names, values, strict=True)))


def classifier_ends(builder: Builder, scores: Scores) -> Ends:
    nodes, (name,) = _fused(builder, [builder.map_of(scores.logits)])
    return Ends(nodes, (ClassHead(name, softmax=scores.squash != "Sigmoid"),), {name: scores.logits})


def tensor_ends(builder: Builder) -> Ends:
    """The outputs get the user's names, as far as every writer can use them."""
    outputs = list(dict.fromkeys(builder.model.graph.outputs))
    heads = tuple(_tensor_head(builder, value) for value in outputs)
    if all(map(builder.is_map, outputs)):
        nodes, names = _fused(builder, [builder.maps[value] for value in outputs])
        for old, head in zip(names, heads, strict=True):
            nodes = [reading(node, old, head.output) for node in nodes]
            nodes = [replace(node, name=head.output) if node.name == old else node for node in nodes]
        return Ends(nodes, heads, {head.output: value for head, value in zip(heads, outputs, strict=True)})
    inputs = builder.boundary(outputs)
    onnx = carry(builder.model, {value: builder.shapes[name] for value, name in inputs.items()}, dict.fromkeys(outputs))
    nodes, names = _fused(builder, list(inputs.values()))
    return Ends(nodes, heads, dict(zip(names, inputs, strict=True)), Tail(tuple(names), onnx))


def _tensor_head(builder: Builder, value: ir.Value) -> TensorHead:
    if value.shape is None or value.dtype in (None, ir.DataType.STRING) or not isinstance(value.type, ir.TensorType):
        raise KilnError(
            f"{builder.file_name}: its output {value.name} is not a tensor of numbers with a fixed number of axes. "
            "Export the model without its post-processing."
        )
    shape = tuple(size if isinstance(size, int) else -1 for size in value.shape)
    is_chosen = any(node.op_type in ("TopK", "NonMaxSuppression") for node in feeding([value], lambda _: False)[0])
    ranked = is_chosen and sum(size != 1 for size in shape) <= 2
    return TensorHead(builder.output_names[value], str(value.name), shape, value.type.dtype.numpy().name, ranked)


def _fused(builder: Builder, outputs: list[str]) -> tuple[list[Node], list[str]]:
    """Each output must be a node of its own, so the picture, or a tensor that is named twice, is copied."""
    own = [
        builder.add(Activate, f"{name}_copy", name) if name == INPUT or name in outputs[:index] else name
        for index, name in enumerate(outputs)
    ]
    return fuse(needed(builder.nodes.values(), own), builder.synthetic, own)
