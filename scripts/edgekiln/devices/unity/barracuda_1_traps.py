"""What Barracuda 1.0 rejects or gets wrong, and 3.0 does not.

Barracuda keeps tensors as NHWC. Version 1.0 maps each operator to that layout on its own, so it goes wrong wherever
the order of the values matters.
"""

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping

from edgekiln.devices.lint.findings import Finding, fault, warning
from edgekiln.devices.lint.graph import Graph, Op, text
from edgekiln.devices.unity.barracuda_traps import REDUCTIONS, constant_inputs, reduced_axes

_RAW_HEADS = "Export the raw heads as rank-4 tensors, and decode them in C#."
_TO_CHANNELS_LAST = ([0, 2, 3, 1], [0, 2, 1])
_SKIPPED_TRANSPOSES = (*_TO_CHANNELS_LAST, [0, 3, 1, 2], [1, 0, 2])
_CONSTANT_INPUTS = {"Gemm": (1, 2), "MatMul": (1,), "Slice": (1, 2, 3, 4)}
# The opset in which an attribute that Barracuda requires became an input.
_BECAME_INPUT = {
    "Pad": ("pads", 11),
    "Squeeze": ("axes", 13),
    "Unsqueeze": ("axes", 13),
    **{kind: ("axes", 13 if kind == "ReduceSum" else 18) for kind in REDUCTIONS},
}
# These leave the values in the order in which they lie in memory, if any other operand is one number.
_KEEPS_ORDER = frozenset(
    """
    Abs Add Cast Ceil Clip Div Dropout Elu Exp Flatten Floor Identity LeakyRelu Log Max Min Mul Neg Pow Reciprocal Relu
    Reshape Round Selu Sigmoid Sqrt Sub Tanh
    """.split()  # noqa: SIM905
)


def check(graph: Graph) -> Iterator[Finding]:
    for name in graph.inputs:
        yield from _rank(text(name), len(graph.tensors[name].shape or ()))
    readers = defaultdict(list)
    for op in graph.ops:
        for name in op.proto.input:
            readers[name].append(op)
    for op in graph.ops:
        yield from _rank(op.name, len(op.output().shape or ()))
        if not op.output().constant:  # constants are worked out in the file's own layout
            yield from _inputs(op)
            if op.kind == "Reshape":
                yield from _reshape(op, readers)
            elif op.kind in ("Softmax", "LogSoftmax"):
                yield from _softmax(op, graph.opset)
            elif op.kind in _RULES:
                yield from _RULES[op.kind](op)


def _rank(name: str, rank: int) -> Iterator[Finding]:
    if rank > 4:
        yield fault(name, "Barracuda 1.0 has no tensors of rank above 4; 2.0 goes up to 8.", _RAW_HEADS)


def _inputs(op: Op) -> Iterator[Finding]:
    yield from constant_inputs(op, _CONSTANT_INPUTS.get(op.kind, ()), "Barracuda 1.0")
    if op.kind in _BECAME_INPUT:
        name, opset = _BECAME_INPUT[op.kind]
        if op.attribute(name) is None:
            problem = f"Barracuda 1.0 needs {name} of {op.kind} as an attribute, which it is not from opset {opset}."
            yield fault(op.name, problem, f"Export at opset 9, with {name} given.")


def _reshape(op: Op, readers: Mapping[str, list[Op]]) -> Iterator[Finding]:
    source, result = op.input(0).shape, op.output().shape
    if _lies_in_order(op):
        # Barracuda still takes axis 1 of the result for the channels, which misleads an operator that needs an axis.
        is_mistaken = op.proto.output and (result is None or _layout_matters(result))
        if is_mistaken and (reader := _first_to_need_axes(op, readers)):
            problem = (
                f"Barracuda 1.0 takes the result of this Reshape for NHWC, which misleads the {reader.kind} after it."
            )
            yield fault(op.name, problem, _RAW_HEADS)
    elif source is None or result is None:
        yield warning(op.name, "Barracuda 1.0 reshapes in NHWC order, which may scramble the values.", _RAW_HEADS)
    elif _moves_channels(source, result) and any(_layout_matters(shape) for shape in (source, result)):
        yield fault(op.name, "Barracuda 1.0 reshapes in NHWC order, which scrambles the values here.", _RAW_HEADS)


def _moves_channels(source: tuple[int | str, ...], result: tuple[int | str, ...]) -> bool:
    batches = {size for size in (*source[:1], *result[:1]) if isinstance(size, int)}
    return source[1:2] != result[1:2] or len(batches) > 1


def _keeps_order(op: Op) -> bool:
    others = () if op.kind == "Reshape" else filter(op.has_input, range(1, len(op.proto.input)))
    shapes = (op.input(index).shape for index in others)
    return op.kind in _KEEPS_ORDER and all(shape is not None and set(shape) <= {1} for shape in shapes)


def _lies_in_order(op: Op) -> bool:
    """Whether an operator's input follows a Transpose to NHWC. Barracuda skips that, since its memory is so already."""
    maker, seen = op.input(0).maker, {op}
    while maker and maker not in seen and _keeps_order(maker):
        seen.add(maker)
        maker = maker.input(0).maker
    return maker is not None and maker.kind == "Transpose" and maker.integers("perm") in _TO_CHANNELS_LAST


def _first_to_need_axes(op: Op, readers: Mapping[str, list[Op]]) -> Op | None:
    """The search ends at a Flatten, which leaves no axes to mistake, and at a Reshape, which is judged itself."""
    waiting, seen = [op], {op}
    while waiting:
        for reader in readers[waiting.pop().proto.output[0]]:
            if not _keeps_order(reader):
                return reader
            if reader not in seen and reader.proto.output and reader.kind not in ("Flatten", "Reshape"):
                seen.add(reader)
                waiting.append(reader)
    return None


def _layout_matters(shape: tuple[int | str, ...]) -> bool:
    return len(shape) > 2 and shape[1] != 1 and any(size != 1 for size in shape[2:])


def _transpose(op: Op) -> Iterator[Finding]:
    if op.integers("perm") in _SKIPPED_TRANSPOSES:
        problem = "Barracuda 1.0 skips this Transpose, taking it for a change between NCHW and NHWC."
        yield warning(op.name, problem, "Compare the outputs with onnxruntime's, or export without it.")
    else:
        yield fault(op.name, "Barracuda 1.0 rejects this order of Transpose; 2.0 has it.", _RAW_HEADS)


def _pad(op: Op) -> Iterator[Finding]:
    pads = op.integers("pads")
    if len(pads) == 8 and any(pads[0:2] + pads[4:6]):
        problem = "Barracuda 1.0 ignores padding of the batch and the channels."
        yield fault(op.name, problem, "Concat a tensor of zeros instead.")


def _softmax(op: Op, opset: int) -> Iterator[Finding]:
    shape = op.input(0).shape or ()
    if len(shape) > 2 and (op.attribute("axis", 1) % len(shape) != 1 or (opset >= 13 and set(shape[2:]) != {1})):
        yield fault(op.name, f"Barracuda 1.0 ignores the axis of {op.kind}, and takes all values together.", _RAW_HEADS)


def _reduce(op: Op) -> Iterator[Finding]:
    rank = len(op.input(0).shape or ())
    if rank > 1 and any(axis % rank != 1 for axis in reduced_axes(op)):
        problem = f"Barracuda 1.0 has {op.kind} only along the channels; 3.0 has it along any axis."
        yield fault(op.name, problem, "Use a global pool, or do this step in C#.")


_RULES: dict[str, Callable[[Op], Iterator[Finding]]] = {
    "Transpose": _transpose,
    "Pad": _pad,
    **dict.fromkeys(REDUCTIONS, _reduce),
}
