"""Recognises an opaque node as the attention that a bundle's host stage computes, by running both."""

from collections.abc import Iterator
from functools import lru_cache
from itertools import product
from typing import TypedDict

import numpy as np
import onnx

from edgekiln.formats.onnx.session import open_session
from edgekiln.model.graph import Model
from edgekiln.model.nodes import Node, Opaque, Shape
from edgekiln.runtime.backends.vitis.chain import attend

_TOLERANCE = 1e-3


class Attention(TypedDict):
    heads: int
    key_channels: int
    areas: int
    scale: float


def attention_of(model: Model, node: Node) -> Attention | None:
    """Return the settings with which `attend` computes a node, if there are any."""
    if not isinstance(node, Opaque) or len(node.inputs) != 1:
        return None
    return _recognise(node.onnx, model.shapes[node.inputs[0]], node.result)


@lru_cache(maxsize=32)
def _recognise(carried: bytes, source: Shape, result: Shape) -> Attention | None:
    proto = onnx.load_from_string(carried)
    if source[1:] != result[1:] or [op.op_type for op in proto.graph.node].count("Softmax") != 1:
        return None
    maps, session = np.random.default_rng(0).normal(size=source).astype(np.float32), open_session(proto)
    expected = session.run(None, {session.get_inputs()[0].name: maps[None]})[0][0].transpose(1, 2, 0)
    for settings in _candidates(proto, source, result):
        if np.abs(attend(maps.transpose(1, 2, 0), **settings) - expected).max() < _TOLERANCE:
            return settings
    return None


def _candidates(proto: onnx.ModelProto, source: Shape, result: Shape) -> Iterator[Attention]:
    """The scores are a stack of square matrices, one for each head and area. The scale is one of the constants."""
    inferred = onnx.shape_inference.infer_shapes(proto, data_prop=True).graph
    scores = next(op.output[0] for op in inferred.node if op.op_type == "Softmax")
    sizes = next(
        (
            [axis.dim_value for axis in each.type.tensor_type.shape.dim]
            for each in inferred.value_info
            if each.name == scores
        ),
        [],
    )
    if len(sizes) < 2 or not all(sizes) or source.height * source.width % sizes[-1]:
        return
    areas = source.height * source.width // sizes[-1]
    heads = max(int(np.prod(sizes[:-2])) // areas, 1)
    keys, rest = divmod(source.channels - result.channels, 2 * heads)
    constants = [onnx.numpy_helper.to_array(each) for each in inferred.initializer]
    numbers = [each.item() for each in constants if each.size == 1 and each.dtype.kind == "f" and each.item() > 0]
    if keys > 0 and not rest and not result.channels % heads:
        for number, power in product([*numbers, keys**-0.5], (1, -1, 2)):
            yield Attention(heads=heads, key_channels=keys, areas=areas, scale=number**power)
