"""Reads quantize_eval_model.pb, ours or vai_q_tensorflow's, back into a fixed-point model.

Each FixNeuron on an activation ends one node, which is recognised by walking back from it.
"""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any, TypeVar

import numpy as np

from edgekiln.devices.vitis.fix_graph import FixGraph, Op, fix_position, pair, unknown
from edgekiln.devices.vitis.fix_heads import match_heads
from edgekiln.errors import KilnError
from edgekiln.formats.graphdef.padding import same_pads
from edgekiln.formats.graphdef.protos import read_graphdef
from edgekiln.model.activations import HARD_SIGMOID, HARD_SWISH, LINEAR, RELU, RELU6, Activation
from edgekiln.model.fixed import HARD_SIGMOID_GAIN, Fix, FixedModel
from edgekiln.model.graph import INPUT, Model
from edgekiln.model.nodes import (
    Add,
    Concat,
    Conv,
    InsertZeros,
    MaxPool,
    Mul,
    Node,
    Opaque,
    Pads,
    Shape,
    Upsample,
    Window,
)
from edgekiln.records.files import read_json
from edgekiln.runtime.backends.vitis.stages import Stage
from edgekiln.runtime.tasks.spec import Spec

_W = TypeVar("_W", bound=Window)
_ADDS = ("Add", "AddV2")
_TRANSPOSED = "Conv2DBackpropInput"
_CONVS = ("Conv2D", "DepthwiseConv2dNative", _TRANSPOSED)
STAGES = "stages.json"  # beside the graphs of a model that has several


def read_fixed(path: Path, spec: Spec | None = None) -> FixedModel:
    """The result's spec is `spec` with the file's names for the heads. With none, heads have no anchors.

    Where the graph is one of several stages, all are read. A host's stage becomes an opaque node without any ONNX.
    """
    reader, first = _Reader(), path
    for stage in read_stages(path) or [{"graph": path.name}]:
        if "graph" not in stage:
            reader.add_host_stage(stage)
            continue
        graph = read_graphdef(path := first.with_name(stage["graph"]))
        if not any(op.op == "FixNeuron" for op in graph.node):
            raise KilnError(
                f"{path} has no FixNeuron node, so it is not quantized for a DPU. Give a quantize_eval_model.pb."
            )
        with _explaining(path):
            reader.read(graph, {each["layer_name"]: each["tensor"] for each in stage.get("inputs", ())})
    with _explaining(first):
        spec = match_heads({name: reader.shapes[name] for name in reader.ends}, reader.shapes[INPUT], spec)
    model = Model((), spec, first.name).with_nodes(reader.nodes.values())
    return FixedModel(model, {name: reader.fixes[name] for name in model.shapes})


def read_stages(path: Path) -> list[Stage]:
    """Return the chain that this graph is a part of. It is empty for a model of one stage."""
    return list(read_json(path.with_name(STAGES))) if path.with_name(STAGES).is_file() else []


@contextmanager
def _explaining(path: Path) -> Iterator[None]:
    try:
        yield
    except KilnError as error:
        raise KilnError(f"{path}: {error}") from None
    except (LookupError, ValueError, ZeroDivisionError):
        raise KilnError(f"{path} is damaged: its nodes do not fit together. Make or copy it again.") from None


class _Reader(FixGraph):
    def __init__(self) -> None:
        self.nodes: dict[str, Node] = {}
        self.fixes: dict[str, Fix] = {}
        self.shapes: dict[str, Shape] = {}
        self.tensors: dict[str, str] = {}  # by the name of the FixNeuron that ends each
        self.ends: list[str] = []  # the tensors that nothing reads
        self._given: Mapping[str, str] = {}

    def add_host_stage(self, stage: Mapping[str, Any]) -> None:
        (source,), (result,) = stage["inputs"], stage["outputs"]
        name, (_, height, width, channels) = result["tensor"], result["shape"]
        self.shapes[name], self.fixes[name] = Shape(channels, height, width), Fix(result["fix_point"])
        self.nodes[name] = Opaque(name=name, inputs=(source["tensor"],), onnx=b"", result=self.shapes[name])
        self.ends = [end for end in self.ends if end != source["tensor"]]

    def read(self, graph: Any, given: Mapping[str, str]) -> None:
        """Read every node. `given` has the tensor that each placeholder stands for."""
        self.ops, self._given = {op.name: op for op in graph.node}, given
        used = {name.partition(":")[0] for op in self.ops.values() for name in op.input}
        gates = {op.input[1] for op in self.ops.values() if self.is_hard_swish(op)}
        for op in self.in_order():
            if op.op == "FixNeuron" and op.name not in gates:
                self._read_fix(op)
        ends = [op for op in self.ops.values() if op.name not in used and op.op not in ("Const", "NoOp")]
        self.ends = [end for end in self.ends if end not in given.values()] + [self._tensor(op) for op in ends]

    def _tensor(self, fix: Op) -> str:
        if fix.name not in self.tensors:
            raise unknown(fix)
        return self.tensors[fix.name]

    def _read_fix(self, fix: Op) -> None:
        last = self.input(fix, 0)
        if last.op in ("Const", "Pad"):
            return  # inside a node: a parameter, or a padded input
        if last.op == "Placeholder" and (given := self._given.get(last.name, INPUT)) in self.shapes and self._given:
            if self.fixes[given].output != fix_position(fix):
                raise unknown(fix, f", whose position is not that of {given},")
            self.tensors[fix.name] = given
            return
        if last.op == "Placeholder":
            name, positions = INPUT, dict[str, int | None]()
            self._placeholder(last)
        else:
            name = last.name
            node, positions = self._product(last, fix) if last.op == "Mul" else self._activated(last)
            sources = [self.shapes[source] for source in node.inputs]
            self.nodes[name], self.shapes[name] = replace(node, name=name), node.shape(*sources)
        self.tensors[fix.name], self.fixes[name] = name, Fix(fix_position(fix), **positions)

    def _placeholder(self, op: Op) -> None:
        sizes = [dim.size for dim in op.attr["shape"].shape.dim]
        if INPUT in self.shapes or len(sizes) != 4 or min(sizes[1:]) < 1:
            raise unknown(op, ", which must be the only input and have a fixed NHWC size,")
        self.shapes[INPUT] = Shape(sizes[3], sizes[1], sizes[2])

    def _activated(self, op: Op) -> tuple[Node, dict[str, int | None]]:
        known = {"Relu": RELU, "Relu6": RELU6}
        activation = Activation("leaky", op.attr["alpha"].f) if op.op == "LeakyRelu" else known.get(op.op, LINEAR)
        if activation != LINEAR:
            op = self.input(op, 0, "BiasAdd", *_ADDS)
        if op.op in ("BiasAdd", *_ADDS) and self.input(op, 0).op in _CONVS:
            conv, positions = self._transposed(op) if self.input(op, 0).op == _TRANSPOSED else self._conv(op)
            return replace(conv, activation=activation), positions
        return replace(self._plain(op), activation=activation), {}

    def _plain(self, op: Op) -> Node:
        if op.op in _ADDS:
            return Add(name=op.name, inputs=tuple(map(self._tensor, self.inputs(op))))
        if op.op == "ConcatV2" and self.constant(op, -1).item() in (3, -1):
            return Concat(name=op.name, inputs=tuple(map(self._tensor, self.inputs(op)[:-1])))
        if op.op == "MaxPool" and len(set(size := pair(op, "ksize"))) == 1:
            return self._window(op, MaxPool(name=op.name, inputs=(self._tensor(self.input(op, 0)),), size=size[0]))
        if op.op == "ResizeNearestNeighbor" and not op.attr["align_corners"].b:
            source, (height, width) = self._tensor(self.input(op, 0)), self.constant(op, 1).tolist()
            node = Upsample(name=op.name, inputs=(source,), factor=height // self.shapes[source].height)
            if node.shape(self.shapes[source])[1:] == (height, width):
                return node
        raise unknown(op)

    def _window(self, op: Op, node: _W) -> _W:
        if op.attr["data_format"].s not in (b"", b"NHWC") or op.attr["padding"].s not in (b"SAME", b"VALID"):
            raise unknown(op, ", which must be NHWC with SAME or VALID padding,")
        node = replace(node, stride=pair(op, "strides"))
        if op.attr["padding"].s == b"VALID":
            return node
        return replace(node, pads=same_pads(node, self.shapes[node.inputs[0]]))

    def _conv(self, biased: Op) -> tuple[Conv, dict[str, int | None]]:
        op = self.input(biased, 0)
        (kernel, weight_position), (bias, bias_position) = self.parameter(op), self.parameter(biased)
        source, pads, padded = self._conv_input(op)
        groups = 1 if op.op == "Conv2D" else kernel.shape[2]
        channels, dilation = self.shapes[source].channels, pair(op, "dilations")
        weight = kernel.reshape(*kernel.shape[:2], kernel.shape[2] // groups, -1).transpose(3, 2, 0, 1).copy()
        if kernel.shape[2] != channels or bias.shape != weight.shape[:1] or dilation[0] != dilation[1]:
            raise unknown(op, f" with a kernel of {kernel.shape} on {channels} channels")
        conv = Conv(
            name=op.name, inputs=(source,), weight=weight, bias=bias, groups=groups, dilation=dilation[0], pads=pads
        )
        return self._window(op, conv), {"weight": weight_position, "bias": bias_position, "padded": padded}

    def _transposed(self, biased: Op) -> tuple[Conv, dict[str, int | None]]:
        """Return a plain convolution, and add the insertion of zeros that it reads."""
        op = self.input(biased, 0)
        (kernel, weight_position), (bias, bias_position) = self.parameter(op), self.parameter(biased)
        source, stride = self._tensor(self.input(op, 2)), pair(op, "strides")
        zeros = InsertZeros.after(source, f"{op.name}/zeros", self.shapes[source].channels, stride)
        self.nodes[zeros.name], self.shapes[zeros.name] = zeros, zeros.shape(self.shapes[source])
        self.fixes[zeros.name] = Fix(self.fixes[source].output)
        span = np.array(kernel.shape[:2])
        overhang = np.maximum(span - stride, 0)
        crop, trailing = (overhang // 2, overhang // 2) if op.attr["padding"].s == b"SAME" else (0, overhang)
        weight, pads = kernel[::-1, ::-1].transpose(2, 3, 0, 1), Pads(*(span - 1 - crop).tolist(), *trailing.tolist())
        conv = Conv(name=op.name, inputs=(zeros.name,), weight=weight.copy(), bias=bias, pads=pads)
        channels, height, width = conv.shape(self.shapes[zeros.name])
        fits = (len(bias), weight.shape[1], pair(op, "dilations")) == (channels, zeros.groups, (1, 1))
        if not fits or self.constant(op, 0).tolist()[1:] != [height, width, channels]:
            raise unknown(op, f" with a kernel of {kernel.shape} on {self.shapes[source]}")
        return conv, {"weight": weight_position, "bias": bias_position}

    def _conv_input(self, op: Op) -> tuple[str, Pads, int | None]:
        """The tensor, the explicit padding, and the padded tensor's position if it is another."""
        fix = self.input(op, 0, "FixNeuron")
        pad = self.input(fix, 0)
        if pad.op != "Pad":
            return self._tensor(fix), Pads(), None
        source = self._tensor(self.input(pad, 0))
        batch, (top, bottom), (left, right), channels = self.constant(pad, 1).tolist()
        if any(batch + channels) or op.attr["padding"].s != b"VALID":
            raise unknown(pad)
        position = fix_position(fix)
        return source, Pads(top, left, bottom, right), None if position == self.fixes[source].output else position

    def _product(self, op: Op, fix: Op) -> tuple[Node, dict[str, int | None]]:
        if self.is_hard_swish(op):
            return self._gated(op, self.input(op, 1, "FixNeuron"), HARD_SWISH)
        if self.input(op, 1).op == "Const":
            return self._gated(op, fix, HARD_SIGMOID)
        inputs = sorted(map(self._tensor, self.inputs(op)), key=self.shapes.__getitem__, reverse=True)
        return Mul(name=op.name, inputs=tuple(inputs)), {}

    def _gated(self, last: Op, gate: Op, activation: Activation) -> tuple[Node, dict[str, int | None]]:
        """Return the convolution ahead of the hard sigmoid that ends in `gate`, with the activation."""
        gained = self.input(gate, 0, "Mul")
        scaled = self.input(gained, 0, "Mul")
        shifted = self.input(self.input(scaled, 0, "Relu6"), 0, *_ADDS)
        constants = [self.constant(op, 1).item() for op in (shifted, scaled, gained)]
        conv = self.nodes[self._tensor(self.input(shifted, 0))]
        if not (
            np.allclose(constants, [3, 1 / 6, HARD_SIGMOID_GAIN], rtol=1e-6)
            and isinstance(conv, Conv)
            and conv.activation == LINEAR
        ):
            raise unknown(last)
        fix = self.fixes[conv.name]
        positions = {"weight": fix.weight, "bias": fix.bias, "padded": fix.padded, "before_activation": fix.output}
        return replace(conv, activation=activation), positions | {"gate": fix_position(gate)}
