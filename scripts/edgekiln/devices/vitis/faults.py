"""The kinds of layer that cannot be put on a DPU, and how faults are listed in a message."""

from collections.abc import Iterable, Iterator

from edgekiln.devices.vitis.attention import attention_of
from edgekiln.formats.onnx.carried import TAIL, carried_graphs
from edgekiln.model import nodes
from edgekiln.model.graph import Model
from edgekiln.text import printable, shortened

_ON_THE_DPU = (nodes.Conv, nodes.InsertZeros, nodes.MaxPool, nodes.Add, nodes.Mul, nodes.Concat, nodes.Upsample)
# What is left of these kinds after the rewrites.
_KINDS: dict[type[nodes.Node], str] = {
    nodes.AvgPool: "an average pool that leaves its padding out of the mean",
    nodes.ConvTranspose: "a transposed convolution whose padding is not TensorFlow's SAME or VALID",
    nodes.Opaque: "this layer's ONNX operators",
    nodes.Reorg: "[reorg]",
    nodes.Resize: "a bilinear resize",
}
_NODES_SHOWN = 4


def unknown_kind(node: nodes.Node) -> str | None:
    """Return the fault of a node whose kind cannot be put on a DPU."""
    if isinstance(node, _ON_THE_DPU):
        return None
    return f"edgekiln cannot put {_KINDS.get(type(node), type(node).__name__)} on the DPU."


def carried_faults(model: Model) -> Iterator[tuple[str, str]]:
    """Yield a fault for the tail and each opaque node but attention, at the first of the user's nodes in it."""
    for scope, proto in carried_graphs(model):
        if scope != TAIL and attention_of(model, model.by_name[scope]):
            continue
        ops = [op for op in proto.graph.node if op.op_type != "Constant"]
        kinds = shortened(list(dict.fromkeys(op.op_type for op in ops)))
        what = "follow the last convolutions" if scope == TAIL else "begin here"
        place = next((op.name for op in ops if op.name), scope)
        yield printable(place), printable(f"the DPU cannot run the operators that {what}: {kinds}.")


def describe_faults(faults: Iterable[tuple[str, str]], unit: str) -> list[str]:
    """Return a line for each fault, with all of its places. `unit` says what a place is: a `line` or a `node`."""
    places: dict[str, dict[str, None]] = {}
    for place, fault in faults:
        places.setdefault(fault, {})[place] = None
    lines = []
    for fault, found in places.items():
        listed = shortened(list(found), len(found) if unit == "line" else _NODES_SHOWN)
        lines.append(f"  {unit}{'s' * (len(found) > 1)} {listed}: {fault}")
    return lines
