"""TensorFlow's two kinds of padding, against explicit amounts."""

from dataclasses import replace

import numpy as np

from edgekiln.model.nodes import AvgPool, Pads, Shape, Window
from edgekiln.runtime.arrays import Array


def same_pads(node: Window, source: Shape) -> Pads:
    """What SAME adds. An odd cell goes at the end, where Darknet's strided convolutions have it at the start."""
    down, across = (
        max((size - 1) // stride * stride + span - size, 0)
        for size, stride, span in zip(source[1:], node.stride, node.span, strict=True)
    )
    return Pads(down // 2, across // 2, down - down // 2, across - across // 2)


def padding_mode(node: Window, source: Shape) -> str | None:
    """SAME or VALID, or None if the node needs a padding op before it."""
    for mode, pads in (("SAME", same_pads(node, source)), ("VALID", Pads())):
        if pads[:2] == node.pads[:2] and replace(node, pads=pads).shape(source) == node.shape(source):
            return mode
    return None


def average_form(node: AvgPool, source: Shape) -> tuple[str | None, Array | None]:
    """Return the padding mode, or None if zeros must be padded first; and then a gain for each cell, if any is needed.

    TensorFlow leaves its own padding out of a mean, and counts the zeros of a padding op.
    """
    if not any(node.used_pads(source)):
        return "VALID", None
    if node.counts_pads:
        return None, None
    if mode := padding_mode(node, source):
        return mode, None
    shares = []
    for length, count, stride, pad in zip(source[1:], node.shape(source)[1:], node.stride, node.pads[:2], strict=True):
        starts = np.arange(count) * stride - pad
        shares.append((np.minimum(starts + node.size, length) - np.maximum(starts, 0)) / node.size)
    return None, (1 / np.outer(*shares))[:, :, None].astype(np.float32)
