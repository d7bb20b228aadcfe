"""Operators that Barracuda has, and the uses of them that 3.0 still rejects or gets wrong."""

from collections.abc import Callable, Iterator

import onnx

from edgekiln.devices.lint.findings import Finding, fault, warning
from edgekiln.devices.lint.graph import Graph, Op, stored_tensors, text, type_name

REDUCTIONS = tuple(f"Reduce{how}" for how in ("Max", "Mean", "Min", "Prod", "Sum"))
# The inputs that must be known when the file is imported.
_CONSTANT_INPUTS = {"Conv": (1, 2), "ConvTranspose": (1, 2), "Clip": (1, 2), "BatchNormalization": (1, 2, 3, 4)}


def check(graph: Graph) -> Iterator[Finding]:
    for tensor in stored_tensors(graph.proto.graph):
        if tensor.data_location == onnx.TensorProto.EXTERNAL:
            yield fault(text(tensor.name), "Barracuda does not read external data.", "Save the model as one file.")
    for op in graph.ops:
        if len(op.output().shape or ()) > 8:
            yield fault(op.name, "Barracuda has no tensors of rank above 8.", "Merge axes that stay together.")
        if not op.output().constant:  # constants are worked out in the file's own layout
            yield from constant_inputs(op, _CONSTANT_INPUTS.get(op.kind, ()), "Barracuda")
            for rule in _RULES.get(op.kind, ()):
                yield from rule(op)
    for op in graph.find("Softmax", "LogSoftmax"):
        yield from _softmax(op, graph.opset)


def constant_inputs(op: Op, indices: tuple[int, ...], runtime: str) -> Iterator[Finding]:
    if any(op.has_input(index) and not op.input(index).constant for index in indices):
        problem = f"{runtime} needs the parameters of {op.kind} to be constants."
        yield fault(op.name, problem, "Export with fixed shapes and constant folding.")


def reduced_axes(op: Op) -> list[int]:
    given = op.input(1).value
    return op.integers("axes") or (given.ravel().tolist() if given is not None and given.dtype.kind == "i" else [])


def _softmax(op: Op, opset: int) -> Iterator[Finding]:
    shape = op.input(0).shape or ()
    if opset >= 13 and op.attribute("axis") is None and len(shape) != 2:
        problem = f"Barracuda takes the default axis of {op.kind} as 1. From opset 13 it is the last."
        yield fault(op.name, problem, "Set the axis.")
    elif opset < 13 and shape and any(size != 1 for size in shape[op.attribute("axis", 1) % len(shape) + 1 :]):
        problem = f"Barracuda 3.0 runs {op.kind} along one axis. Before opset 13, the axes after it count too."
        yield fault(op.name, problem, "Flatten those axes first.")


def _split(op: Op) -> Iterator[Finding]:
    if op.attribute("split") is None:
        problem = "Barracuda 3.0 needs the sizes of Split as an attribute, which they are not from opset 13."
        yield fault(op.name, problem, "Export at opset 9, with split given.")


def _reduce(op: Op) -> Iterator[Finding]:
    axes = reduced_axes(op)
    if not axes and not op.has_input(1):
        yield fault(op.name, f"Barracuda does not take {op.kind} without axes to mean all of them.", "Name the axes.")
    elif not op.attribute("keepdims", 1) and len(axes) > 1 and not (len(axes) == 2 and 0 <= axes[0] < axes[1]):
        problem = f"With keepdims=0, Barracuda 3.0 miscounts these axes of {op.kind}."
        yield fault(op.name, problem, "Keep the axes, and Squeeze afterwards.")


def _transposed_window(op: Op) -> Iterator[Finding]:
    pads = op.integers("pads")
    if len(set(op.integers("strides"))) > 1 or pads[: len(pads) // 2] != pads[len(pads) // 2 :]:
        problem = "Barracuda needs ConvTranspose to have equal strides, and the same padding on opposite sides."
        yield fault(op.name, problem, "Write it as a Conv and a DepthToSpace.")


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


def _cast(op: Op) -> Iterator[Finding]:
    source, result = type_name(op.input(0).type), type_name(op.attribute("to", 0))
    if "float" in source and ("int" in result or result == "bool"):
        problem = f"Barracuda skips Cast, so values are not cut to {result}."
        yield fault(op.name, problem, "Round with Floor, or do this step in C#.")


_RULES: dict[str, tuple[Callable[[Op], Iterator[Finding]], ...]] = {
    "Conv": (_groups, _window, _offset_before_padding),
    "MaxPool": (_window, _pool_kernel),
    "AveragePool": (_window, _pool_kernel),
    "Resize": (_resize,),
    "Upsample": (_resize,),
    "ConvTranspose": (_transposed_window,),
    "Cast": (_cast,),
    "Split": (_split,),
    **dict.fromkeys(REDUCTIONS, (_reduce,)),
}
