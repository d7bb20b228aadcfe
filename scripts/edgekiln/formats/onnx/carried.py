"""The ONNX that a model carries, in its opaque nodes and its tail."""

from collections.abc import Iterator

import onnx

from edgekiln.model.graph import Model
from edgekiln.model.nodes import Opaque

OPSET = 13  # of what is carried, unless one of the user's operators has no form in it
CARRIED = "carried"  # the doc string of each such node, once it is inlined
TAIL = "tail"  # the scope of the tail's nodes and constants in a written file


def carried_graphs(model: Model) -> Iterator[tuple[str, onnx.ModelProto]]:
    """Yield each opaque node's name and ONNX, and then TAIL and the tail's. Their nodes have the user's own names."""
    for node in model.nodes:
        if isinstance(node, Opaque):
            yield node.name, onnx.load_from_string(node.onnx)
    if model.tail:
        yield TAIL, onnx.load_from_string(model.tail.onnx)


def opset_of(proto: onnx.ModelProto) -> int:
    return next((entry.version for entry in proto.opset_import if entry.domain in ("", "ai.onnx")), 0)


def is_carried(node: onnx.NodeProto) -> bool:
    """Return whether a node of a file that we wrote is the user's own, and so must stay in float32."""
    return bool(node.doc_string == CARRIED)
