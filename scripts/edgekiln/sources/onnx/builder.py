"""Our graph, as it is being lifted out of the imported one.

A value of the imported graph is a map, which a tensor of ours holds; or a selection from a map; or foreign. A node of
ours is made for a selection or a foreign value only when one is needed, so a whole attention block becomes one node.
"""

import math
import re
from itertools import count
from typing import Any

import numpy as np
import onnx_ir as ir

from edgekiln.errors import KilnError
from edgekiln.formats.onnx.carried import TAIL
from edgekiln.model.graph import INPUT
from edgekiln.model.nodes import Concat, Conv, Node, Opaque, Shape, Slice
from edgekiln.runtime.arrays import Array
from edgekiln.sources.onnx.carry import carry
from edgekiln.sources.onnx.selections import MOVES, Blocks, Selection, as_blocks, whole
from edgekiln.sources.onnx.values import dims, feeding, map_shape, node_name

_MOST_SLICES = 4  # a choice of channels with more ranges than this becomes a convolution
_LONGEST_NAME = 100


class Builder:
    def __init__(self, model: ir.Model, file_name: str, picture: Shape) -> None:
        self.model, self.file_name = model, file_name
        self.nodes: dict[str, Node] = {}
        self.shapes = {INPUT: picture}
        self.maps: dict[ir.Value, str] = {}
        self.selections: dict[ir.Value, Selection] = {}
        self.synthetic: set[str] = set()  # convolutions that stand for other operators, and may be folded away
        self.foreign: set[ir.Node] = set()  # nodes that could be lifted, but belong with some that cannot
        self._taken = {INPUT, TAIL}
        self.output_names = {value: self.fresh(str(value.name)) for value in model.graph.outputs}
        self._order = {node: index for index, node in enumerate(model.graph)}

    def fresh(self, name: str) -> str:
        """Return a name like the user's that is free, and that every writer can use."""
        plain = re.sub(r"[^A-Za-z0-9_.]+", "_", name)[-_LONGEST_NAME:].strip("_.") or "node"
        names = (f"{plain}_{number}" if number > 1 else plain for number in count(1))
        self._taken.add(name := next(name for name in names if name not in self._taken))
        return name

    def add(self, kind: type[Node], name: str, *inputs: str, **fields: Any) -> str:
        node = kind(name=self.fresh(name), inputs=inputs, **fields)
        self.nodes[node.name], self.shapes[node.name] = node, node.shape(*(self.shapes[each] for each in inputs))
        return node.name

    def add_linear(self, name: str, source: str, weight: Array, bias: Array | float = 0, **fields: Any) -> str:
        bias = np.broadcast_to(bias, len(weight)).astype(np.float32)
        self.synthetic.add(added := self.add(Conv, name, source, weight=weight.astype(np.float32), bias=bias, **fields))
        return added

    def add_affine(self, name: str, source: str, gain: Array | float, shift: Array | float) -> str:
        channels = self.shapes[source].channels
        return self.add_linear(
            name, source, np.broadcast_to(gain, channels).reshape(-1, 1, 1, 1), shift, groups=channels
        )

    def selection_of(self, value: ir.Value) -> Selection | None:
        if value in self.selections or value not in self.maps:
            return self.selections.get(value)
        return whole(self.maps[value], dims(value) or ())

    def is_map(self, value: ir.Value) -> bool:
        """Return whether a tensor of ours holds the value, or can without any foreign operator."""
        shape, selection = map_shape(value), self.selections.get(value)
        if shape and selection and value not in self.maps:
            blocks = as_blocks(selection, self.shapes[selection.source], shape)
            self.maps |= {value: self._select(_name_of(value), selection.source, blocks)} if blocks else {}
        return bool(shape) and value in self.maps

    def map_of(self, value: ir.Value) -> str:
        """Return the tensor that holds a value, and make an opaque node for it if it is foreign."""
        if not self.is_map(value) and value not in self.maps:
            inputs = self.boundary([value])
            shape = map_shape(value) or _viewed(value)
            if shape is None:
                raise KilnError(
                    f"{self.file_name}, {_name_of(value)}: the shape of its result depends on the picture, and "
                    "learned layers follow it. edgekiln builds networks of fixed shapes. Export the part before it."
                )
            onnx = carry(self.model, {each: self.shapes[name] for each, name in inputs.items()}, {value: shape})
            self.maps[value] = self.add(Opaque, _name_of(value), *inputs.values(), onnx=onnx, result=shape)
        return self.maps[value]

    def boundary(self, ends: list[ir.Value]) -> dict[ir.Value, str]:
        """Return the maps that some foreign values are computed from.

        A result on the way that others read too becomes a map first, or it would be computed twice.
        """
        while True:
            nodes, inputs = feeding(ends, lambda value: self.is_map(value) or value in self.maps)
            shared = (
                value
                for node in sorted(nodes, key=self._order.__getitem__)
                for value in node.outputs
                if node.op_type not in MOVES and value not in ends and value not in self.maps and _viewed(value)
                if not nodes.issuperset(value.consumers()) and not nodes.isdisjoint(value.consumers())
            )
            if (first := next(shared, None)) is None:
                return {value: self.maps[value] for value in inputs}
            self.map_of(first)

    def _select(self, name: str, source: str, blocks: Blocks) -> str:
        channels = self.shapes[source].channels
        ranges = np.split(blocks.channels, np.flatnonzero(np.diff(blocks.channels) != 1) + 1)
        if blocks.size > 1 or len(ranges) > min(_MOST_SLICES, max(channels // 2, 1)):
            weight = np.zeros((len(blocks.channels), channels, blocks.size, blocks.size))
            weight[np.arange(len(weight)), blocks.channels, blocks.rows, blocks.columns] = 1
            return self.add_linear(name, source, weight, stride=(blocks.size, blocks.size))
        parts = [
            source
            if len(part) == channels
            else self.add(Slice, name, source, start=int(part[0]), stop=int(part[-1]) + 1)
            for part in ranges
        ]
        return self.add(Concat, name, *parts) if parts[1:] else parts[0]


def _name_of(value: ir.Value) -> str:
    return node_name(node) if (node := value.producer()) else str(value.name)


def _viewed(value: ir.Value) -> Shape | None:
    """Return a map that can hold a float32 value of any fixed shape."""
    sizes = dims(value)
    if value.dtype != ir.DataType.FLOAT or sizes is None or not math.prod(sizes):
        return None
    *leading, height, width = 1, 1, *sizes
    return Shape(math.prod(leading), height, width)
