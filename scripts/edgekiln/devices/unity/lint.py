"""What Unity's importers reject, or read wrongly. The rules come from their source and manuals, not from Unity runs."""

from collections.abc import Iterator, Mapping
from typing import Any

from edgekiln.devices.lint.findings import Finding, Linter, fault, warning
from edgekiln.devices.lint.graph import Graph, Op
from edgekiln.devices.unity import barracuda_1_traps, barracuda_traps
from edgekiln.devices.unity.operators import (
    BARRACUDA_1,
    BARRACUDA_1_IGNORES,
    BARRACUDA_3,
    BARRACUDA_IGNORES,
    SENTIS_1,
    SENTIS_2,
    SENTIS_IGNORES,
    SENTIS_NOT_ON_PIXEL_SHADERS,
)

BARRACUDA, SENTIS = "unity-barracuda", "unity-sentis"
BARRACUDA_3_ONLY = f"{BARRACUDA}-3.0"  # for inspection alone: a build is always for 1.0 and later

_FLOAT_MODEL = "Export the float model."
_DECODE_OUTSIDE = "Export the raw heads, and decode them in C#."
_INSTEAD = {
    "Softplus": "Write it as Log(1 + Exp(x)), with x clipped so that Exp cannot overflow.",
    "Mish": "Write it as x * Tanh(Softplus(x)), as an export at opset 17 or lower does.",
    "Split": "Write it as one Slice for each part.",
    "HardSigmoid": "Write it with Mul, Add and Clip.",
    "HardSwish": "Write it with Mul, Add and Clip.",
    **dict.fromkeys(("NonMaxSuppression", "TopK", "NonZero", "ConstantOfShape", "Range"), _DECODE_OUTSIDE),
    **dict.fromkeys(("QuantizeLinear", "DequantizeLinear", "QLinearConv", "ConvInteger"), _FLOAT_MODEL),
}


def check_unity(graph: Graph, device: str) -> Iterator[Finding]:
    if graph.proto.functions:
        yield fault(None, "Unity does not read a model's local functions.", "Inline them with onnx.inliner.")
    yield from _sentis(graph) if device == SENTIS else _barracuda(graph)
    if device == BARRACUDA:
        yield from _barracuda_1(graph)


def _barracuda(graph: Graph) -> Iterator[Finding]:
    if graph.opset != 9:
        problem = f"The opset is {graph.opset}. Barracuda does not look at it, and was written for opset 9."
        yield warning(None, problem, "Export at opset 9.")
    for op in graph.ops:
        if op.kind not in BARRACUDA_3:
            yield fault(op.name, f"Barracuda has no {op.kind}.", _instead(op))
        yield from _ignored_attributes(op, BARRACUDA_IGNORES, "Barracuda")
    yield from barracuda_traps.check(graph)


def _barracuda_1(graph: Graph) -> Iterator[Finding]:
    for op in graph.ops:
        if op.kind in BARRACUDA_3 and op.kind not in BARRACUDA_1:
            yield fault(op.name, f"Barracuda 1.0 has no {op.kind}; 3.0 has.", _instead(op))
        yield from _ignored_attributes(op, BARRACUDA_1_IGNORES, "Barracuda 1.0")
    yield from barracuda_1_traps.check(graph)


def _sentis(graph: Graph) -> Iterator[Finding]:
    if not 7 <= graph.opset <= 15:
        problem = f"The opset is {graph.opset}. Sentis up to 2.4 supports 7 to 15, and may misread others."
        yield warning(None, problem, "Export at opset 15.")
    for op in graph.ops:
        if op.kind not in SENTIS_2:
            yield fault(op.name, f"Sentis has no {op.kind}.", _instead(op))
        elif op.kind not in SENTIS_1:
            yield warning(op.name, f"Sentis 1.2 has no {op.kind}; the latest 2.x has.", _instead(op))
        elif op.kind in SENTIS_NOT_ON_PIXEL_SHADERS:
            yield warning(op.name, f"Sentis has no {op.kind} on the GPUPixel back end.", "Use another back end.")
        if len(op.output().shape or ()) > 8:
            yield fault(op.name, "Sentis has no tensors of rank above 8.", "Merge axes that stay together.")
        if op.kind == "ConvTranspose":
            for name in _dropped(op, {"dilations": 1, "group": 1}):
                yield warning(op.name, f"Sentis up to 2.1 ignores {name} of ConvTranspose.", "Use the latest Sentis.")
        yield from _ignored_attributes(op, SENTIS_IGNORES, "Sentis")


def _instead(op: Op) -> str:
    return _INSTEAD.get(op.kind, "Build it from other operators, or cut the model before it and do the rest in C#.")


def _ignored_attributes(op: Op, table: Mapping[str, Mapping[str, Any]], runtime: str) -> Iterator[Finding]:
    for name in _dropped(op, table.get(op.kind, {})):
        if not _makes_no_difference(op, name):
            problem = f"{runtime} ignores {name} of {op.kind}, and computes something else."
            yield fault(op.name, problem, f"Export without {name}, for example with explicit padding or operators.")


def _dropped(op: Op, assumed: Mapping[str, Any]) -> Iterator[str]:
    for name, usual in assumed.items():
        value = op.attribute(name)
        if value is not None and any(each != usual for each in op.integers(name) or [value]):
            yield name


def _makes_no_difference(op: Op, name: str) -> bool:
    """Exporters often set these where they change nothing."""
    if name == "count_include_pad":
        return not any(op.integers("pads")) and not op.attribute("auto_pad", "").startswith("SAME")
    if name == "ceil_mode":
        sizes, kernel = (op.input(0).shape or ())[2:], op.integers("kernel_shape")
        strides, pads = op.integers("strides") or [1] * len(kernel), op.integers("pads")
        return len(sizes) == len(kernel) == len(strides) and all(
            isinstance(size, int)
            and (size + sum(pads[axis :: len(kernel)]) - kernel[axis]) % max(strides[axis], 1) == 0
            for axis, size in enumerate(sizes)
        )
    return False


LINTER = Linter(
    lambda graph, path, device: check_unity(graph, device),
    {
        BARRACUDA: "Barracuda takes and gives NHWC, whatever the file declares: new Tensor(1, height, width, channels, "
        "data), with the channels of each pixel together. Data in NCHW order runs without an error, and gives nonsense."
    },
    releases={BARRACUDA_3_ONLY: BARRACUDA},
)
