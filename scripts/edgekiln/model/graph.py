"""A model: nodes in running order, and the spec that says how to feed and decode them."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

from edgekiln.model.nodes import Concat, Conv, ConvTranspose, InsertZeros, Node, Shape
from edgekiln.runtime.tasks.spec import Spec

INPUT = "input"  # the tensor of RGB or grey values in 0..1


@dataclass(frozen=True)
class Tail:
    """What follows the last learned layers of a `tensors` model. It carries ONNX, and always stays in float32."""

    inputs: tuple[str, ...]
    onnx: bytes  # a model with an input for each of `inputs`, whose outputs are the spec's tensors


@dataclass(frozen=True, eq=False)
class Model:
    nodes: tuple[Node, ...]
    spec: Spec
    source: str = "the model"  # the name of the file that the nodes' line numbers refer to
    tail: Tail | None = None
    license: str | None = None  # as the user's file states it
    original: Mapping[str, Any] = field(default_factory=dict)  # its source's notes on how to run the user's file

    @property
    def outputs(self) -> list[str]:
        """The tensors that the heads read, in the heads' order, or that the tail reads if there is one."""
        return list(self.tail.inputs) if self.tail else self.spec.tensors

    @cached_property
    def by_name(self) -> dict[str, Node]:
        return {node.name: node for node in self.nodes}

    @cached_property
    def shapes(self) -> dict[str, Shape]:
        shapes = {INPUT: Shape(self.spec.channels, self.spec.height, self.spec.width)}
        for node in self.nodes:
            shapes[node.name] = node.shape(*(shapes[name] for name in node.inputs))
        return shapes

    @cached_property
    def readers(self) -> dict[str, list[Node]]:
        """The nodes that read each tensor."""
        readers: dict[str, list[Node]] = {name: [] for name in self.shapes}
        for node in self.nodes:
            for name in dict.fromkeys(node.inputs):
                readers[name].append(node)
        return readers

    @property
    def convs(self) -> list[Conv]:
        return [node for node in self.nodes if isinstance(node, Conv)]

    @property
    def parameters(self) -> int:
        return sum(node.weight.size + node.bias.size for node in self.nodes if isinstance(node, Conv | ConvTranspose))

    @property
    def operations(self) -> int:
        """Multiplications and additions in the convolutions, for one picture. Inserted zeros are not multiplied."""
        sparse = {node.name: node.inputs[0] for node in self.nodes if isinstance(node, InsertZeros)}
        maps = [(conv.weight, sparse.get(conv.inputs[0], conv.name)) for conv in self.convs]
        maps += [(node.weight, node.inputs[0]) for node in self.nodes if type(node) is ConvTranspose]
        return sum(2 * weight.size * self.shapes[name].height * self.shapes[name].width for weight, name in maps)

    @property
    def bytes_moved(self) -> int:
        """What INT8 layers would read and write for one picture, weights included. A concat moves nothing."""
        names = (name for node in self.nodes if not isinstance(node, Concat) for name in (node.name, *node.inputs))
        return self.parameters + sum(math.prod(self.shapes[name]) for name in names)

    def with_nodes(self, nodes: Iterable[Node]) -> "Model":
        """Return the same model with other nodes, less those that no head depends on."""
        needed, kept = set(self.outputs), []
        for node in reversed(list(nodes)):
            if node.name in needed:
                needed.update(node.inputs)
                kept.append(node)
        return replace(self, nodes=tuple(reversed(kept)))

    def where(self, node: Node) -> str:
        """The place of a node, to begin a message with."""
        return f"{self.source}, line {node.line}" if node.line else f"{self.source}, {node.name}"
