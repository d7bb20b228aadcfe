"""The same convolution with plainer kernels, which may cost multiplications by zero."""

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


def split_groups(conv: Conv, per_part: int = 1) -> list[tuple[range, Conv]]:
    """Dense convolutions of `per_part` groups each, with the input channels that each reads."""
    inputs, outputs = conv.weight.shape[1], len(conv.weight) // conv.groups
    parts = []
    for first in range(0, conv.groups, per_part):
        last = min(first + per_part, conv.groups)
        rows = slice(first * outputs, last * outputs)
        part = replace(conv, weight=conv.weight[rows], bias=conv.bias[rows], groups=last - first)
        parts.append((range(first * inputs, last * inputs), ungrouped(part)))
    return parts
