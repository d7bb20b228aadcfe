"""TensorFlow's two kinds of padding, against explicit amounts."""

from dataclasses import replace

from edgekiln.model.nodes import Pads, Shape, Window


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
