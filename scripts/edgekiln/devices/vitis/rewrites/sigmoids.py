"""Approximates a sigmoid, which the DPU lacks, by the mean of four hard sigmoids of different slopes.

That costs four times the layer, so it is done only for a gate and for an output, which are small. The error is
below 0.008, which is about one INT8 step of a value in 0..1.
"""

from dataclasses import replace

import numpy as np

from edgekiln.model.activations import HARD_SIGMOID, LOGISTIC, TANH
from edgekiln.model.graph import Model
from edgekiln.model.nodes import Add, Conv, Mul, Node
from edgekiln.model.passes.edit import copier, substitute
from edgekiln.runtime.tasks.detection.anchor import AnchorHead

_SLOPES = (0.6099, 1.1077, 1.2993, 2.5184)  # of the least largest error
# Each function as outer * sigmoid(inner * x) + offset.
_FORMS = {LOGISTIC: (1, 1, 0), TANH: (2, 2, -1)}


def approximable(model: Model) -> list[Node]:
    """Return the gates and the outputs that end in a sigmoid or a tanh. An anchor head's decoder applies its own."""
    outputs = set(model.outputs) - {head.output for head in model.spec.heads if isinstance(head, AnchorHead)}
    gates = {name for node in model.nodes if isinstance(node, Mul) for name in node.inputs}
    # `repeat_factors` puts a convolution after a gate of one channel.
    gates |= {conv.inputs[0] for conv in model.convs if conv.name in gates and conv.weight.size == len(conv.bias)}
    return [node for node in model.nodes if node.activation in _FORMS and node.name in outputs | gates]


def approximate_sigmoids(model: Model) -> Model:
    convs = [node for node in approximable(model) if isinstance(node, Conv)]
    return substitute(model, {conv.name: _mean_of_ramps(conv) for conv in convs}) if convs else model


def _mean_of_ramps(conv: Conv) -> list[Node]:
    outer, inner, offset = _FORMS[conv.activation]
    ramps = [
        replace(
            conv,
            name=f"{conv.name}_ramp{index}",
            weight=conv.weight * np.float32(inner * slope),
            bias=conv.bias * np.float32(inner * slope),
            activation=HARD_SIGMOID,
        )
        for index, slope in enumerate(_SLOPES)
    ]
    sums: list[Node] = []
    for index, ramp in enumerate(ramps[1:]):
        earlier = sums[-1] if sums else ramps[0]
        sums.append(Add(name=f"{conv.name}_sum{index}", inputs=(earlier.name, ramp.name), line=conv.line))
    mean = copier(conv.name, sums[-1].name, len(conv.bias), conv.line)
    return [*ramps, *sums, replace(mean, weight=mean.weight * outer / len(ramps), bias=mean.bias + offset)]
