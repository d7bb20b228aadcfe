"""The same convolution with a plainer kernel, at the cost of multiplying by zeros."""

from dataclasses import replace

import numpy as np

from edgekiln.model.nodes import Conv, Pads


def undilated(conv: Conv) -> Conv:
    weight = np.zeros((*conv.weight.shape[:2], *conv.span), np.float32)
    weight[:, :, :: conv.dilation, :: conv.dilation] = conv.weight
    return replace(conv, weight=weight, dilation=1)


def ungrouped(conv: Conv) -> Conv:
    outputs, inputs = len(conv.weight) // conv.groups, conv.weight.shape[1]
    weight = np.zeros((len(conv.weight), inputs * conv.groups, *conv.weight.shape[2:]), np.float32)
    for group in range(conv.groups):
        rows = slice(group * outputs, (group + 1) * outputs)
        weight[rows, group * inputs : (group + 1) * inputs] = conv.weight[rows]
    return replace(conv, weight=weight, groups=1)


def bordered(conv: Conv, border: int) -> Conv:
    """Grow the kernel by a border of zeros, and the padding with it."""
    weight = np.pad(conv.weight, ((0, 0), (0, 0), (border, border), (border, border)))
    return replace(conv, weight=weight, pads=Pads(*(pad + border * conv.dilation for pad in conv.pads)))
