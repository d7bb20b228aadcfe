"""Activations that a convolution's engine lacks: above all leaky after depthwise, and slopes other than 0.1.

leaky(x) = relu(x) - slope * relu(-x). Where dense convolutions read the result, their weights do the subtraction, so
nothing is rounded twice. Elsewhere a 1x1 convolution follows, to carry the activation or to subtract.
"""

from dataclasses import replace

import numpy as np

from edgekiln.devices.vitis.fit import DpuFit
from edgekiln.model.activations import LINEAR, RELU
from edgekiln.model.graph import Model
from edgekiln.model.nodes import Concat, Conv, Node
from edgekiln.model.passes.edit import dense_readers, each_node, mixer, substitute
from edgekiln.model.passes.kernels import ungrouped


def rebuild_activations(model: Model, fit: DpuFit) -> Model:
    return each_node(model, lambda model, node: _rebuild(model, node, fit))


def _rebuild(model: Model, conv: Node, fit: DpuFit) -> Model:
    if not isinstance(conv, Conv) or fit.runs(fit.engine(conv) or fit.dpu.conv, conv.activation):
        return model
    # Each form here rounds as often as the original does.
    forms = [_absorbed(model, conv, fit)]
    if conv.span == (1, 1) and fit.runs(fit.dpu.conv, conv.activation):
        forms.append(substitute(model, {conv.name: [ungrouped(conv)]}))
    cheapest = min(filter(None, forms), key=lambda form: form.operations, default=None)
    return cheapest or _followed(model, conv, fit)


def _absorbed(model: Model, conv: Conv, fit: DpuFit) -> Model | None:
    if conv.activation.kind != "leaky":
        return None
    readers = [_subtracting(reader, conv) for reader in dense_readers(model, conv.name)]
    if not readers or any(any(fit.oversize(reader)) for reader in readers):
        return None
    return substitute(model, {conv.name: _halves(conv), **{reader.name: [reader] for reader in readers}})


def _followed(model: Model, conv: Conv, fit: DpuFit) -> Model:
    identity = mixer(conv.name, f"{conv.name}_linear", np.eye(len(conv.weight)), conv.line)
    if fit.runs(fit.dpu.conv, conv.activation):
        linear = replace(conv, name=identity.inputs[0], activation=LINEAR)
        return substitute(model, {conv.name: [linear, replace(identity, activation=conv.activation)]})
    if conv.activation.kind == "leaky":
        return substitute(model, {conv.name: [*_halves(conv), _subtracting(identity, conv)]})
    return model


def _halves(conv: Conv) -> list[Node]:
    positive = replace(conv, name=f"{conv.name}_positive", activation=RELU)
    negative = replace(positive, name=f"{conv.name}_negative", weight=-conv.weight, bias=-conv.bias)
    return [
        positive,
        negative,
        Concat(name=f"{conv.name}_halves", inputs=(positive.name, negative.name), line=conv.line),
    ]


def _subtracting(reader: Conv, conv: Conv) -> Conv:
    weight = np.concatenate([reader.weight, reader.weight * np.float32(-conv.activation.slope)], axis=1)
    return replace(reader, inputs=(f"{conv.name}_halves",), weight=weight)
