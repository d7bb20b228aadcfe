"""Operators that Barracuda has, and the uses of them that it rejects or gets wrong.

Barracuda keeps tensors as NHWC. Version 1.0 maps each operator to that layout on its own, so it goes wrong wherever
the order of the values matters.
"""

from collections.abc import Callable, Iterator

import onnx

from edgekiln.devices.lint.findings import Finding, fault, warning
from edgekiln.devices.lint.graph import Graph, Op, stored_tensors, text, type_name

_RAW_HEADS = "Export the raw heads as rank-4 tensors, and decode them in C#."
_SKIPPED_TRANSPOSES = ([0, 2, 3, 1], [0, 3, 1, 2], [0, 2, 1], [1, 0, 2])
# The inputs that must be known when the file is imported.
_CONSTANT_INPUTS = {
    "Conv": (1, 2),
    "ConvTranspose": (1, 2),
    "Gemm": (1, 2),
    "MatMul": (1,),
    "Slice": (1, 2, 3, 4),
    "Clip": (1, 2),
    "BatchNormalization": (1, 2, 3, 4),
}
# The opset in which an attribute that Barracuda requires became an input.
_BECAME_INPUT = {
    "Pad": ("pads", 11),
    "Split": ("split", 13),
    "Squeeze": ("axes", 13),
    "Unsqueeze": ("axes", 13),
    "ReduceSum": ("axes", 13),
    **{f"Reduce{how}": ("axes", 18) for how in ("Max", "Mean", "Min", "Prod")},
}


def check(graph: Graph) -> Iterator[Finding]:
    for tensor in stored_tensors(graph.proto.graph):
        if tensor.data_location == onnx.TensorProto.EXTERNAL:
            yield fault(text(tensor.name), "Barracuda does not read external data.", "Save the model as one file.")
    for name in graph.inputs:
        yield from _rank(text(name), len(graph.tensors[name].shape or ()))
    for op in graph.ops:
        yield from _rank(op.name, len(op.output().shape or ()))
        if not op.output().constant:  # constants are worked out in the file's own layout
            yield from _inputs(op)
            for rule in _RULES.get(op.kind, ()):
                yield from rule(op)
    if graph.opset >= 13:
        for op in graph.find("Softmax", "LogSoftmax"):
            if op.attribute("axis") is None and len(op.input(0).shape or ()) != 2:
                problem = f"Barracuda takes the default axis of {op.kind} as 1. From opset 13 it is the last."
                yield fault(op.name, problem, "Set the axis.")


def _rank(name: str, rank: int) -> Iterator[Finding]:
    if rank > 4:
        yield fault(name, "Barracuda 1.0 has no tensors of rank above 4; 2.0 goes up to 8.", _RAW_HEADS)


def _inputs(op: Op) -> Iterator[Finding]:
    if any(op.has_input(index) and not op.input(index).constant for index in _CONSTANT_INPUTS.get(op.kind, ())):
        problem = f"Barracuda 1.0 needs the parameters of {op.kind} to be constants."
        yield fault(op.name, problem, "Export with fixed shapes and constant folding.")
    if op.kind in _BECAME_INPUT:
        name, opset = _BECAME_INPUT[op.kind]
        if op.attribute(name) is None:
            problem = f"Barracuda 1.0 needs {name} of {op.kind} as an attribute, which it is not from opset {opset}."
            if op.kind == "Split":
                problem = (
                    f"Barracuda 3.0 needs the sizes of Split as an attribute, which they are not from opset {opset}."
                )
            yield fault(op.name, problem, f"Export at opset 9, with {name} given.")


def _groups(op: Op) -> Iterator[Finding]:
    groups, weight = op.attribute("group", 1), op.input(1).shape
    if groups > 1 and weight and weight[:2] != (groups, 1):
        yield fault(
            op.name,
            "Barracuda takes every Conv with groups for a depthwise one, with one output for each input channel.",
            "Write it as a Slice and a Conv for each group, and a Concat.",
        )


def _window(op: Op) -> Iterator[Finding]:
    strides, sizes = op.integers("strides"), (op.input(0).shape or ())[2:]
    if len(set(strides)) > 1:
        yield fault(op.name, f"Barracuda swaps the two strides of {op.kind}.", "Use equal strides, or Sentis.")
    elif op.attribute("auto_pad", "").startswith("SAME") and strides and strides[0] > 1:
        problem = f"With auto_pad, Barracuda 3.0 pads the height of {op.kind} by the amount worked out for the width"
        remainders = {size % strides[0] if isinstance(size, int) else None for size in sizes}
        if None in remainders or not remainders:
            yield warning(op.name, f"{problem}, which is wrong for some input sizes.", "Use explicit pads.")
        elif len(remainders) > 1:
            yield fault(op.name, f"{problem}, and here they differ.", "Use explicit pads.")


def _pool_kernel(op: Op) -> Iterator[Finding]:
    if len(set(op.integers("kernel_shape"))) > 1:
        problem = f"Barracuda swaps the height and width of the window of {op.kind}."
        yield fault(op.name, problem, "Use a square window or a global pool.")


def _offset_before_padding(op: Op) -> Iterator[Finding]:
    before = op.input(0).maker
    padded = any(op.integers("pads")) and op.attribute("group", 1) == 1
    if padded and before and before.kind == "Add" and before.input(0).constant != before.input(1).constant:
        yield warning(
            op.name,
            "From 2.0, Barracuda may fold a constant Add into the padded Conv after it, which changes the border.",
            "Turn Optimize Model off in the import settings, or do the Add before feeding the model.",
        )


def _resize(op: Op) -> Iterator[Finding]:
    mode, source, result = op.attribute("mode", "nearest"), op.input(0).shape, op.output().shape
    modern = len(op.proto.input) > 2
    transform = op.attribute("coordinate_transformation_mode", "half_pixel" if modern else "asymmetric")
    rounding = op.attribute("nearest_mode", "round_prefer_floor" if modern else "floor")
    advice = "Use nearest upsampling by a whole number."
    if mode == "nearest":
        repeats = (
            rounding == "floor" if transform == "asymmetric" else "half_pixel" in transform and "round" in rounding
        )
        if not repeats:
            problem = f"Barracuda ignores the {transform} and {rounding} modes of {op.kind}, and repeats each cell."
            yield fault(op.name, problem, advice)
    elif mode not in ("linear", "bilinear"):
        yield fault(op.name, f"Barracuda runs {mode} {op.kind} as nearest.", advice)
    elif transform not in ("half_pixel", "pytorch_half_pixel"):
        yield fault(op.name, f"Barracuda runs linear {op.kind} with half_pixel coordinates, not {transform}.", advice)
    sides = zip((source or ())[2:], (result or ())[2:], strict=False)
    if not op.has_input(3) and any(isinstance(a, int) and isinstance(b, int) and a and b % a for a, b in sides):
        yield fault(op.name, f"Barracuda gets {op.kind} right only for scales that are whole numbers.", advice)


def _reshape(op: Op) -> Iterator[Finding]:
    source, result = op.input(0).shape, op.output().shape
    if source is None or result is None:
        yield warning(op.name, "Barracuda 1.0 reshapes in NHWC order, which may scramble the values.", _RAW_HEADS)
    elif source[1:2] != result[1:2] and any(_layout_matters(shape) for shape in (source, result)):
        yield fault(op.name, "Barracuda 1.0 reshapes in NHWC order, which scrambles the values here.", _RAW_HEADS)


def _layout_matters(shape: tuple[int | str, ...]) -> bool:
    return len(shape) > 2 and shape[1] != 1 and any(size != 1 for size in shape[2:])


def _transpose(op: Op) -> Iterator[Finding]:
    if op.integers("perm") in _SKIPPED_TRANSPOSES:
        problem = "Barracuda 1.0 skips this Transpose, taking it for a change between NCHW and NHWC."
        yield warning(op.name, problem, "Compare the outputs with onnxruntime's, or export without it.")
    else:
        yield fault(op.name, "Barracuda 1.0 rejects this order of Transpose; 2.0 has it.", _RAW_HEADS)


def _cast(op: Op) -> Iterator[Finding]:
    source, result = type_name(op.input(0).type), type_name(op.attribute("to", 0))
    if "float" in source and ("int" in result or result == "bool"):
        problem = f"Barracuda skips Cast, so values are not cut to {result}."
        yield fault(op.name, problem, "Round with Floor, or do this step in C#.")


def _pad(op: Op) -> Iterator[Finding]:
    pads = op.integers("pads")
    if len(pads) == 8 and any(pads[0:2] + pads[4:6]):
        problem = "Barracuda 1.0 ignores padding of the batch and the channels."
        yield fault(op.name, problem, "Concat a tensor of zeros instead.")


def _softmax(op: Op) -> Iterator[Finding]:
    rank = len(op.input(0).shape or ())
    if rank > 2 and op.attribute("axis", 1) % rank != 1:
        yield fault(op.name, f"Barracuda 1.0 ignores the axis of {op.kind}.", _RAW_HEADS)


_RULES: dict[str, tuple[Callable[[Op], Iterator[Finding]], ...]] = {
    "Conv": (_groups, _window, _offset_before_padding),
    "MaxPool": (_window, _pool_kernel),
    "AveragePool": (_window, _pool_kernel),
    "Resize": (_resize,),
    "Upsample": (_resize,),
    "Reshape": (_reshape,),
    "Transpose": (_transpose,),
    "Cast": (_cast,),
    "Pad": (_pad,),
    "Softmax": (_softmax,),
    "LogSoftmax": (_softmax,),
}
