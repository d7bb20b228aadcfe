"""The DPU multiplies a map by another of its shape, or by one value a channel. It does not broadcast one channel."""

from dataclasses import replace

import numpy as np

from edgekiln.model.graph import Model
from edgekiln.model.nodes import Mul, Node
from edgekiln.model.passes.edit import each_node, mixer, substitute


def repeat_factors(model: Model) -> Model:
    return each_node(model, _repeat)


def _repeat(model: Model, node: Node) -> Model:
    channels = model.shapes[node.name].channels
    if not isinstance(node, Mul) or model.shapes[node.inputs[1]].channels == channels:
        return model
    repeated = mixer(f"{node.name}_repeated", node.inputs[1], np.ones((channels, 1)), node.line)
    return substitute(model, {node.name: [repeated, replace(node, inputs=(node.inputs[0], repeated.name))]})
