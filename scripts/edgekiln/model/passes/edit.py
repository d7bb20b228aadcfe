"""The edits that rewrites are made of."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace

import numpy as np

from edgekiln.model.activations import LINEAR, Activation
from edgekiln.model.graph import Model
from edgekiln.model.nodes import Conv, Node
from edgekiln.runtime.arrays import Array


def each_node(model: Model, rewrite: Callable[[Model, Node], Model]) -> Model:
    """Offer each node to `rewrite`, in order, as the earlier rewrites have left it. New nodes are not offered."""
    for name in list(model.by_name):
        if name in model.by_name:
            model = rewrite(model, model.by_name[name])
    return model


def substitute(model: Model, changes: Mapping[str, Sequence[Node]]) -> Model:
    """Put nodes in the place of each named one."""
    return model.with_nodes(new for node in model.nodes for new in changes.get(node.name, [node]))


def reading(node: Node, old: str, new: str) -> Node:
    """The node with one tensor in place of another among its inputs."""
    if old not in node.inputs:
        return node
    return replace(node, inputs=tuple(new if name == old else name for name in node.inputs))


def dense_readers(model: Model, name: str) -> list[Conv]:
    """The readers of a tensor if they are all dense convolutions, whose weights can absorb a change. Else none."""
    dense = [node for node in model.readers[name] if isinstance(node, Conv) and node.groups == 1]
    return dense if len(dense) == len(model.readers[name]) and name not in model.outputs else []


def mixer(name: str, source: str, matrix: Array, line: int, activation: Activation = LINEAR) -> Conv:
    """A 1x1 convolution that multiplies the channels by an outputs x inputs matrix."""
    weight, bias = matrix.astype(np.float32)[:, :, None, None], np.zeros(len(matrix), np.float32)
    return Conv(name=name, inputs=(source,), weight=weight, bias=bias, activation=activation, line=line)


def copier(name: str, source: str, channels: int, line: int, activation: Activation = LINEAR) -> Conv:
    """The cheapest convolution that passes its input on: depthwise, 1x1, all ones."""
    return replace(mixer(name, source, np.ones((channels, 1)), line, activation), groups=channels)
