"""Cuts a quantized model with attention into stages, each of which is one DPU subgraph or one step on the host."""

from dataclasses import replace
from typing import NamedTuple

from edgekiln.model.fixed import Fix, FixedModel
from edgekiln.model.graph import INPUT, Model
from edgekiln.model.nodes import Add, Concat, Conv, Node, Opaque
from edgekiln.model.passes.edit import copier, reading
from edgekiln.model.rewrite import Rewrite

_ONE = 6  # the finest fix position that holds a weight of 1


class Stage(NamedTuple):
    nodes: list[Node]
    inputs: list[str]
    outputs: list[str]

    @property
    def on_host(self) -> bool:
        return isinstance(self.nodes[0], Opaque)


def split_stages(fixed: FixedModel) -> tuple[FixedModel, list[Stage]]:
    """Return the model with exact copies at the cuts, and its stages in running order.

    The compiler returns only tensors that no layer of the graph reads, and a concat is only a way to place what other
    layers write. So a tensor that is still needed in its stage leaves it as a copy, and enters a concat as one.
    """
    model, fixes, stage_of = fixed.model, dict(fixed.fixes), _assign(fixed.model)
    nodes: dict[str, Node] = {}

    def copy(source: str, name: str, stage: int, channels: int) -> str:
        position = fixes[source].output
        nodes.setdefault(name, copier(name, source, channels, 0))
        fixes[name], stage_of[name] = Fix(position, weight=_ONE, bias=position), stage
        return name

    for node in model.nodes:
        stage = stage_of[node.name]
        for name in [name for name in node.inputs if stage_of[name] != stage]:
            maker, given, channels = model.by_name.get(name), name, model.shapes[name].channels
            is_read = any(stage_of[reader.name] == stage_of[name] for reader in model.readers[name])
            if maker and (is_read or not isinstance(maker, Conv | Add | Opaque)):
                given = copy(name, f"{name}_out", stage_of[name], channels)
            if isinstance(node, Concat):
                given = copy(given, f"{name}_in{stage}", stage, channels)
            node = reading(node, name, given)
        nodes[node.name] = node
    model = replace(model, nodes=tuple(sorted(nodes.values(), key=lambda node: stage_of[node.name])))
    stages = []
    for number in sorted({stage_of[node.name] for node in model.nodes}):
        own = {node.name: node for node in model.nodes if stage_of[node.name] == number}
        inputs = dict.fromkeys(name for node in own.values() for name in node.inputs if name not in own)
        outputs = [name for name in own if not any(reader.name in own for reader in model.readers[name])]
        stages.append(Stage(list(own.values()), list(inputs), outputs))
    return FixedModel(model, fixes), stages


def describe_stages(model: Model) -> Rewrite:
    hosted = tuple(node.name for node in model.nodes if isinstance(node, Opaque))
    summary = (
        "The DPU has no attention, so the model was cut into several graphs, and the CPU computes it between them."
    )
    return Rewrite("split_stages", summary, hosted)


def _assign(model: Model) -> dict[str, int]:
    """Number each tensor's stage. A layer runs as soon as it can, with the layers that it is joined to."""
    levels, parts = {INPUT: 0}, {INPUT: INPUT}
    for node in model.nodes:
        level = max(levels[name] for name in node.inputs)
        # The DPU has the even levels, and the host the odd ones.
        levels[node.name] = level + 1 + level % 2 if isinstance(node, Opaque) else level + level % 2
        joined = {parts[name] for name in node.inputs if levels[name] == levels[node.name]}
        parts = {name: node.name if part in joined else part for name, part in parts.items()} | {node.name: node.name}
    order = list(dict.fromkeys(parts[name] for name in sorted(parts, key=levels.__getitem__)))
    return {name: order.index(part) for name, part in parts.items()}
