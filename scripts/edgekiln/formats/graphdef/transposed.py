"""A transposed convolution in the form that TensorFlow has: no groups, no padding, and a crop after it."""

from typing import NamedTuple

import numpy as np

from edgekiln.model.nodes import ConvTranspose, Pads
from edgekiln.runtime.arrays import Array


class Unpadded(NamedTuple):
    kernels: list[Array]  # for each group: height, width, outputs, inputs
    crop: Pads


def unpadded(node: ConvTranspose) -> Unpadded:
    """Extend the kernel with zeros, so that the output is never too short and no stride exceeds the kernel."""
    sides = zip(node.weight.shape[2:], node.stride, node.pads[2:], strict=True)
    below, beside = (max(stride - size, -pad, 0) for size, stride, pad in sides)
    kernel = np.pad(node.weight.transpose(2, 3, 1, 0), ((0, below), (0, beside), (0, 0), (0, 0)))
    crop = node.pads._replace(bottom=node.pads.bottom + below, right=node.pads.right + beside)
    return Unpadded(np.split(kernel, node.groups, axis=3), crop)
