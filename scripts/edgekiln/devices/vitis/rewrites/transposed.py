"""A transposed convolution as an insertion of zeros and a plain convolution, which the quantizer can fit.

The graph that is written has one transposed convolution again. AMD's compiler takes only TensorFlow's two kinds of
padding for it, so the kernel is extended with zeros until one of them is right.
"""

from dataclasses import replace

import numpy as np

from edgekiln.model.graph import Model
from edgekiln.model.nodes import Conv, ConvTranspose, InsertZeros, Node, Pads, Shape
from edgekiln.model.passes.edit import each_node, substitute
from edgekiln.model.passes.kernels import ungrouped


def insert_zeros(model: Model) -> Model:
    return each_node(model, _rewrite)


def kernel_border(node: ConvTranspose, source: Shape) -> Pads | None:
    """Return the zeros around the kernel with which the padding is SAME or VALID, or None if there are none such."""
    if node.stride == (1, 1):
        return Pads()  # it is a plain convolution
    strides, crops = np.array(node.stride), np.array(node.pads[:2])
    covered = (np.array(source[1:]) - 1) * strides + node.weight.shape[2:]
    result = np.array(node.shape(source)[1:])
    if (result == strides * source[1:]).all():
        excess = covered - result - 2 * crops  # SAME crops both sides alike, or one cell more at the end
        return Pads(*np.maximum(excess - 1, 0).tolist(), *np.maximum(-excess, 0).tolist())
    if not crops.any() and (result >= np.maximum(covered, strides * source[1:])).all():
        return Pads(0, 0, *(result - covered).tolist())
    return None


def _rewrite(model: Model, node: Node) -> Model:
    source = model.shapes[node.inputs[0]]
    if type(node) is not ConvTranspose or (border := kernel_border(node, source)) is None:
        return model
    by_group = node.weight.reshape(node.groups, -1, *node.weight.shape[1:]).swapaxes(1, 2)
    weight = np.pad(by_group.reshape(len(node.bias), *by_group.shape[2:]), ((0, 0), (0, 0), border[::2], border[1::2]))
    crops = np.add(node.pads[:2], border[:2])
    leading = np.array(weight.shape[2:]) - 1 - crops
    trailing = np.array(node.shape(source)[1:]) - np.multiply(source[1:], node.stride) + crops
    if min(*leading, *trailing) < 0:
        return model
    conv = Conv(
        name=node.name,
        inputs=node.inputs,
        weight=weight[:, :, ::-1, ::-1].copy(),
        bias=node.bias,
        groups=node.groups,
        pads=Pads(*leading.tolist(), *trailing.tolist()),
        activation=node.activation,
        line=node.line,
    )
    if node.stride == (1, 1):
        return substitute(model, {node.name: [conv]})
    zeros = InsertZeros.after(node.inputs[0], f"{node.name}_zeros", source.channels, node.stride)
    return substitute(model, {node.name: [zeros, replace(ungrouped(conv), inputs=(zeros.name,))]})
