"""What TensorRT's ONNX parser rejects. A device can have several releases: what only some reject is a warning."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import onnx

from edgekiln.config.devices import DEVICES
from edgekiln.devices.lint.findings import Finding, Linter, fault, warning
from edgekiln.devices.lint.graph import STANDARD_DOMAINS, Graph, Op, text

# The standard operators that onnx-tensorrt has no importer for, in its branches for 8.2, 8.5 and 10.1.
_LACKING_IN_10 = frozenset(
    """
    AffineGrid Bernoulli BitShift BitwiseAnd BitwiseNot BitwiseOr BitwiseXor BlackmanWindow CenterCropPad Col2Im
    Compress ConcatFromSequence ConvInteger DFT Det DynamicQuantizeLinear HammingWindow HannWindow ImageDecoder
    MatMulInteger MaxRoiPool MaxUnpool MelWeightMatrix Multinomial NegativeLogLikelihoodLoss Optional OptionalGetElement
    OptionalHasElement QLinearConv QLinearMatMul RegexFullMatch STFT SequenceAt SequenceConstruct SequenceEmpty
    SequenceErase SequenceInsert SequenceLength SequenceMap SoftmaxCrossEntropyLoss SplitToSequence StringConcat
    StringNormalizer StringSplit TfIdfVectorizer Unique
    """.split()  # noqa: SIM905
)
_LACKING_IN_8_5 = _LACKING_IN_10 | {"CastLike", "GroupNormalization", "Hardmax", "IsInf", "LayerNormalization", "Mish"}
_LACKING_IN_8_2 = _LACKING_IN_8_5 | frozenset(
    "MeanVarianceNormalization Mod NonZero OneHot RandomNormal RandomNormalLike RoiAlign Shrink Xor".split()  # noqa: SIM905
)


@dataclass(frozen=True)
class Release:
    name: str
    opset: int | None  # the newest that it supports
    lacks: frozenset[str]
    functions: bool = True


_RELEASES = (
    Release("8.2", 13, _LACKING_IN_8_2, functions=False),
    Release("8.5", 17, _LACKING_IN_8_5, functions=False),
    Release("10.1", 20, _LACKING_IN_10),
    Release("11", 25, _LACKING_IN_10),
    Release("for RTX", None, _LACKING_IN_10 | {"NonMaxSuppression"}),
)

_RAW_HEADS = "Export the raw heads, and do NMS on the host."
_SYMMETRIC = "Quantize with symmetric INT8 Q/DQ, and leave biases in float."
_INSTEAD = {
    "NonMaxSuppression": _RAW_HEADS,
    "Mish": "Export at opset 13, which writes it as Softplus, Tanh and Mul.",
    **dict.fromkeys(("QLinearConv", "QLinearMatMul", "ConvInteger", "DynamicQuantizeLinear"), _SYMMETRIC),
}


def check_tensorrt(graph: Graph, device: str) -> Iterator[Finding]:
    releases = [release for release in _RELEASES if release.name in DEVICES[device].releases]
    rejecting: dict[Finding, dict[str, None]] = {}
    for release in releases:
        for finding in _rejected(graph, release):
            rejecting.setdefault(finding, {})[release.name] = None
    for finding, names in rejecting.items():
        said = replace(finding, problem=f"TensorRT {' and '.join(names)}: {finding.problem}")
        yield said if len(names) == len(releases) else replace(said, severity="warning")
    for name in graph.inputs:
        if not all(isinstance(size, int) for size in graph.tensors[name].shape or ()):
            problem = "An input's shape is not fixed, so TensorRT needs an optimization profile."
            yield warning(text(name), problem, "Give the builder the smallest, usual and largest shape.")
    for op in graph.ops:
        yield from _plugin(op, device)
        if op.kind in ("QuantizeLinear", "DequantizeLinear"):
            yield from _quantization(op, device)
        if op.kind == "MaxPool" and op.output_count > 1:
            yield fault(op.name, "TensorRT does not give MaxPool's indices.", "Export without that output.")


def _rejected(graph: Graph, release: Release) -> Iterator[Finding]:
    if release.opset and graph.opset > release.opset:
        yield fault(None, f"opset {graph.opset} is too new.", "Export at opset 13, which every release reads.")
    if graph.proto.functions and not release.functions:
        yield fault(None, "a model's local functions are not read.", "Inline them with onnx.inliner.")
    for op in graph.ops:
        if op.kind in release.lacks:
            advice = _INSTEAD.get(op.kind, "Build it from other operators, or write a plugin.")
            yield fault(op.name, f"{op.kind} is not supported.", advice)
    if release.name == "8.2":
        yield from _rejected_by_8_2(graph)


def _rejected_by_8_2(graph: Graph) -> Iterator[Finding]:
    for name in graph.inputs:
        if graph.tensors[name].type == onnx.TensorProto.UINT8:
            yield fault(text(name), "uint8 inputs are not supported.", "Export with a float32 input.")
    for op in graph.find("Resize"):
        if op.attribute("mode", "nearest") == "cubic":
            yield fault(op.name, "cubic Resize is not supported.", "Use nearest or linear.")
    for op in graph.find("NonMaxSuppression"):
        yield warning(op.name, "NonMaxSuppression is experimental, and pads its output.", _RAW_HEADS)


def _plugin(op: Op, device: str) -> Iterator[Finding]:
    if op.proto.domain in STANDARD_DOMAINS and onnx.defs.has(op.kind):
        return
    if device == "rtx" and op.kind.endswith("EfficientNMS_TRT"):
        yield fault(op.name, "TensorRT for RTX has no EfficientNMS_TRT plugin.", _RAW_HEADS)
    else:
        problem = f"{op.kind} is not a standard operator, so TensorRT needs a plugin of that name."
        yield warning(op.name, problem, "Load the plugin before parsing, or export with standard operators.")


def _quantization(op: Op, device: str) -> Iterator[Finding]:
    scale, zero = op.input(1).value, op.input(2).value
    if device == "jetson-nano":
        yield fault(op.name, "The Jetson Nano has no INT8, so Q/DQ does not build.", "Use the float model, in FP16.")
    if zero is not None and zero.any():
        yield fault(op.name, "TensorRT rejects a zero point other than 0.", _SYMMETRIC)
    if scale is not None and scale.dtype.kind == "f" and (scale <= 0).any():
        yield fault(op.name, "TensorRT rejects a scale that is not positive.", "Calibrate again.")
    if op.input(0).type == onnx.TensorProto.INT32:
        yield fault(op.name, "TensorRT rejects an INT32 bias through DequantizeLinear.", _SYMMETRIC)
    if op.input(2).type == onnx.TensorProto.UINT8 or (op.kind == "QuantizeLinear" and not op.has_input(2)):
        yield warning(op.name, "Q/DQ is unsigned or has no zero point, which not every TensorRT reads.", _SYMMETRIC)


LINTER = Linter(lambda graph, path, device: check_tensorrt(graph, device))
