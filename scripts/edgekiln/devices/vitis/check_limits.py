"""Checks the fix positions of a quantized graph against the DPU's shifters.

It is a second opinion on the quantizer, so it shares no constant and no code with it. AMD's three quantizers
(vai_q_tensorflow, vai_q_tensorflow2 and Quark) each keep a different part of the limits. The default is all of them.
"""

from collections.abc import Iterator

from edgekiln.model.fixed import FixedModel
from edgekiln.model.graph import INPUT
from edgekiln.model.nodes import Add, Concat, Conv, InsertZeros, MaxPool, Mul, Node, Opaque, Upsample

_LEAKY_SLOPE = 26 / 256
_INPUT_POSITION = 7  # the finest at which pixel / 256 fits in int8
_ACTIVATIONS: dict[type[Node], tuple[str, ...]] = {
    Conv: ("linear", "relu", "relu6", "leaky", "hard_swish", "hard_sigmoid"),
    Add: ("linear", "relu"),
    Concat: ("linear",),
    InsertZeros: ("linear",),
    MaxPool: ("linear",),
    Mul: ("linear",),
    Upsample: ("linear",),
    Opaque: ("linear",),  # a stage on the host
}


def check_limits(fixed: FixedModel, *, vai_q: bool = False) -> list[str]:
    """One line for each broken limit. With `vai_q`, only the limits that vai_q_tensorflow itself keeps."""
    lowest = 0 if vai_q else _INPUT_POSITION
    faults = [f"{INPUT}: {fault}" for fault in _within("position", fixed.fixes[INPUT].output, lowest, _INPUT_POSITION)]
    for node in fixed.model.nodes:
        faults += [f"{node.name}: {fault}" for fault in _node(fixed, node, vai_q)]
    return faults


def _within(what: str, value: int, low: int, high: int | None = None) -> Iterator[str]:
    if value < low or (high is not None and value > high):
        allowed = f"at least {low}" if high is None else f"{low}" if low == high else f"{low} to {high}"
        yield f"{what} is {value}, and must be {allowed}"


def _node(fixed: FixedModel, node: Node, vai_q: bool) -> Iterator[str]:
    if node.activation.kind not in _ACTIVATIONS.get(type(node), ()):
        yield f"the DPU has no {type(node).__name__} with a {node.activation.kind} activation"
    elif isinstance(node, Conv):
        yield from _conv(fixed, node, vai_q)
    elif isinstance(node, Add) and not vai_q:
        positions = [fixed.fixes[name].output for name in node.inputs]
        yield from _within("the spread of the inputs' positions", max(positions) - min(positions), 0, 7)
        yield from _within("shift_write", min(positions) - fixed.fixes[node.name].output, -7, 15)
    elif isinstance(node, Mul) and not vai_q:
        product = sum(fixed.fixes[name].output for name in node.inputs)
        yield from _within("shift_write", product - fixed.fixes[node.name].output, 0, 32)
    elif isinstance(node, Concat | MaxPool):
        position = fixed.fixes[node.name].output
        for name in node.inputs:
            if not vai_q or _aligned_in_one_pass(fixed, node, name):
                yield from _within(f"the position of its input {name}", fixed.fixes[name].output, position, position)


def _conv(fixed: FixedModel, node: Conv, vai_q: bool) -> Iterator[str]:
    fix, source = fixed.fixes[node.name], fixed.fixes[node.inputs[0]].output
    assert fix.weight is not None and fix.bias is not None
    if fix.padded is not None:
        if not vai_q:
            yield from _within("the position of the padded input", fix.padded, source, source)
        source = fix.padded
    shift_cut = fix.weight + source - (fix.output if fix.before_activation is None else fix.before_activation)
    yield from _within("shift_cut", shift_cut, 0, 16)
    leaky = node.activation.kind == "leaky"
    lowest = 0 if leaky and not vai_q else min(0, shift_cut - 16)
    yield from _within("shift_bias", fix.weight + source - fix.bias, lowest, 16 if vai_q else 15)
    if leaky and node.activation.slope != _LEAKY_SLOPE:
        yield f"the leaky slope is {node.activation.slope:g}, and must be 26/256"
    if node.activation.kind in ("hard_swish", "hard_sigmoid"):
        assert fix.before_activation is not None and fix.gate is not None
        yield from _hard_sigmoid(fix.before_activation, fix.gate, vai_q)
        if node.activation.kind == "hard_swish" and not vai_q:
            yield from _within("shift_swish", fix.before_activation + fix.gate - fix.output, 0, 15)


def _hard_sigmoid(before: int, gate: int, vai_q: bool) -> Iterator[str]:
    yield from _within("the position before hard-swish", before, 0, None if vai_q else 15)
    yield from _within("the position of the hard sigmoid", gate, 7)
    if not vai_q:
        yield from _within("shift_sigmoid", 14 + before - gate, 0, 31)


def _aligned_in_one_pass(fixed: FixedModel, node: Node, source: str) -> bool:
    """vai_q_tensorflow aligns each concat once, so a second tie can undo it. Before 3.0 it aligns no pool."""
    readers = fixed.model.readers
    ties = [reader for reader in readers[source] + readers[node.name] if isinstance(reader, Concat | MaxPool)]
    return isinstance(node, Concat) and ties == [node]
