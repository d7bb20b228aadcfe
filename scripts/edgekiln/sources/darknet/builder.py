"""The state of a model while its layers are read."""

from dataclasses import replace
from math import prod

from edgekiln.errors import KilnError
from edgekiln.model.graph import INPUT
from edgekiln.model.nodes import Node, Shape
from edgekiln.sources.darknet.cfg import Section
from edgekiln.sources.darknet.limits import MAX_CHANNELS, MAX_SIDE, MAX_TENSOR
from edgekiln.sources.darknet.weights import Weights


class Builder:
    """Darknet refers to layers by index. A layer becomes any number of nodes, so this maps one to the other."""

    def __init__(self, shape: Shape, weights: Weights) -> None:
        self.weights = weights
        self.nodes: dict[str, Node] = {}
        self.shapes = {INPUT: shape}
        self.layers: list[str | None] = []  # each finished layer's tensor; None for a head
        self.shareable: dict[int, Node] = {}  # each [convolutional]'s own node
        self.refused_if_used: dict[str, KilnError] = {}  # nodes that are right in shape only: fine in a training branch

    def name(self, part: str = "") -> str:
        """The name of the current layer's result, or of a part of it."""
        return f"layer{len(self.layers):03d}" + (f"_{part}" if part else "")

    def add(self, section: Section, node: Node) -> str:
        sources = [self.shapes[name] for name in node.inputs]
        shape = node.shape(*sources)
        if min(shape) < 1:
            raise section.error(f"[{section.kind}] leaves nothing of its {sources[0]} input. Use a larger input size.")
        if shape.channels > MAX_CHANNELS or max(shape[1:]) > MAX_SIDE or prod(shape) > MAX_TENSOR:
            raise section.error(
                f"[{section.kind}] makes a {shape} map. The limits are {MAX_SIDE:,} a side, {MAX_CHANNELS:,} channels "
                f"and {MAX_TENSOR:,} values."
            )
        self.nodes[node.name], self.shapes[node.name] = replace(node, line=section.line), shape
        return node.name

    def previous(self, section: Section) -> str:
        return self.layer(section, -1) if self.layers else INPUT

    def index(self, section: Section, reference: int, key: str | None) -> int:
        index = reference + len(self.layers) if reference < 0 else reference
        if not 0 <= index < len(self.layers):
            raise section.error(
                f"{key}={reference} points at layer {index}, but this is layer {len(self.layers)}, counting from 0. "
                "It must be an earlier one.",
                key,
            )
        return index

    def layer(self, section: Section, reference: int, key: str | None = None) -> str:
        index = self.index(section, reference, key)
        tensor = self.layers[index]
        if tensor is None:
            raise section.error(f"[{section.kind}] reads layer {index}, which is a head. Is a [route] missing?", key)
        return tensor

    def listed(self, section: Section, key: str) -> list[str]:
        """The tensors of the layers that a key lists."""
        references = section.integers(key)
        if not references:
            raise section.error(f"[{section.kind}] needs {key}=, with the layers that it reads.")
        return [self.layer(section, reference, key) for reference in references]
