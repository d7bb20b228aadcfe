"""Reads quantize_eval_model.pb, ours or vai_q_tensorflow's, back into a fixed-point model.

Each FixNeuron on an activation ends one node, which is recognised by walking back from it.
"""

import heapq
from collections.abc import Iterator
from dataclasses import replace
from graphlib import TopologicalSorter
from pathlib import Path
from typing import Any, TypeVar

import numpy as np

from edgekiln.devices.vitis.fix_heads import match_heads
from edgekiln.errors import KilnError
from edgekiln.formats.graphdef.padding import same_pads
from edgekiln.formats.graphdef.protos import constant_value, read_graphdef
from edgekiln.model.activations import HARD_SWISH, LINEAR, RELU, RELU6, Activation
from edgekiln.model.fixed import HARD_SIGMOID_GAIN, Fix, FixedModel
from edgekiln.model.graph import INPUT, Model
from edgekiln.model.nodes import Add, Concat, Conv, MaxPool, Node, Pads, Shape, Upsample, Window
from edgekiln.runtime.arrays import Array
from edgekiln.runtime.tasks.spec import Spec

_Op = Any  # a NodeDef
_W = TypeVar("_W", bound=Window)
_ADDS = ("Add", "AddV2")
_CONVS = ("Conv2D", "DepthwiseConv2dNative")


def read_fixed(path: Path, spec: Spec | None = None) -> FixedModel:
    """The result's spec is `spec` with the file's names for the heads. With none, heads have no anchors."""
    graph = read_graphdef(path)
    if not any(op.op == "FixNeuron" for op in graph.node):
        raise KilnError(
            f"{path} has no FixNeuron node, so it is not quantized for a DPU. Give a quantize_eval_model.pb."
        )
    reader = _Reader(graph)
    try:
        outputs = reader.read()
        spec = match_heads({name: reader.shapes[name] for name in outputs}, reader.shapes[INPUT], spec)
    except KilnError as error:
        raise KilnError(f"{path}: {error}") from None
    except (LookupError, ValueError, ZeroDivisionError):
        raise KilnError(f"{path} is damaged: its nodes do not fit together. Make or copy it again.") from None
    model = Model((), spec, path.name).with_nodes(reader.nodes.values())
    return FixedModel(model, {name: reader.fixes[name] for name in model.shapes})


def _unknown(op: _Op, detail: str = "") -> KilnError:
    return KilnError(
        f"{op.name} ({op.op}{detail}) is not part of a layer that edgekiln can simulate. Only a model that "
        "edgekiln has prepared for the DPU can be read."
    )


def _position(fix: _Op) -> int:
    if fix.attr["bit_width"].i != 8:
        raise _unknown(fix, f" of {fix.attr['bit_width'].i} bits")
    return int(fix.attr["quantize_pos"].i)


def _pair(op: _Op, key: str) -> tuple[int, int]:
    _, down, across, _ = op.attr[key].list.i or [1] * 4
    return down, across


class _Reader:
    def __init__(self, graph: Any) -> None:
        self.ops = {op.name: op for op in graph.node}
        self.nodes: dict[str, Node] = {}
        self.fixes: dict[str, Fix] = {}
        self.shapes: dict[str, Shape] = {}
        self.tensors: dict[str, str] = {}  # by the name of the FixNeuron that ends each

    def read(self) -> list[str]:
        """Read every node, and return the tensors that nothing reads."""
        used = {name.partition(":")[0] for op in self.ops.values() for name in op.input}
        for op in self._in_order():
            if op.op == "FixNeuron":
                self._read_fix(op)
        ends = [op for op in self.ops.values() if op.name not in used and op.op not in ("Const", "NoOp")]
        return [self._tensor(op) for op in ends]

    def _in_order(self) -> Iterator[_Op]:
        """The file's order, but with each op after its inputs."""
        places = {name: place for place, name in enumerate(self.ops)}
        sorter = TopologicalSorter({op.name: [each.name for each in self._inputs(op)] for op in self.ops.values()})
        sorter.prepare()
        ready: list[tuple[int, str]] = []
        while sorter.is_active():
            for name in sorter.get_ready():
                heapq.heappush(ready, (places[name], name))
            _, name = heapq.heappop(ready)
            yield self.ops[name]
            sorter.done(name)

    def _inputs(self, op: _Op) -> list[_Op]:
        return [self.ops[name.partition(":")[0]] for name in op.input if not name.startswith("^")]

    def _input(self, op: _Op, index: int, *kinds: str) -> _Op:
        found = self._inputs(op)[index]
        if kinds and found.op not in kinds:
            raise _unknown(found)
        return found

    def _constant(self, op: _Op, index: int) -> Array:
        return constant_value(self._input(op, index, "Const"))

    def _tensor(self, fix: _Op) -> str:
        if fix.name not in self.tensors:
            raise _unknown(fix)
        return self.tensors[fix.name]

    def _read_fix(self, fix: _Op) -> None:
        last = self._input(fix, 0)
        if last.op in ("Const", "Pad") or (last.op == "Mul" and self._input(last, 1).op == "Const"):
            return  # inside a node: a parameter, a padded input, or a gate
        if last.op == "Placeholder":
            name, positions = INPUT, dict[str, int | None]()
            self._placeholder(last)
        else:
            name = last.name
            node, positions = self._hard_swish(last) if last.op == "Mul" else self._activated(last)
            sources = [self.shapes[source] for source in node.inputs]
            self.nodes[name], self.shapes[name] = replace(node, name=name), node.shape(*sources)
        self.tensors[fix.name], self.fixes[name] = name, Fix(_position(fix), **positions)

    def _placeholder(self, op: _Op) -> None:
        sizes = [dim.size for dim in op.attr["shape"].shape.dim]
        if INPUT in self.shapes or len(sizes) != 4 or min(sizes[1:]) < 1:
            raise _unknown(op, ", which must be the only input and have a fixed NHWC size,")
        self.shapes[INPUT] = Shape(sizes[3], sizes[1], sizes[2])

    def _activated(self, op: _Op) -> tuple[Node, dict[str, int | None]]:
        known = {"Relu": RELU, "Relu6": RELU6}
        activation = Activation("leaky", op.attr["alpha"].f) if op.op == "LeakyRelu" else known.get(op.op, LINEAR)
        if activation != LINEAR:
            op = self._input(op, 0, "BiasAdd", *_ADDS)
        if op.op in ("BiasAdd", *_ADDS) and self._input(op, 0).op in _CONVS:
            conv, positions = self._conv(op)
            return replace(conv, activation=activation), positions
        return replace(self._plain(op), activation=activation), {}

    def _plain(self, op: _Op) -> Node:
        if op.op in _ADDS:
            return Add(name=op.name, inputs=tuple(map(self._tensor, self._inputs(op))))
        if op.op == "ConcatV2" and self._constant(op, -1).item() in (3, -1):
            return Concat(name=op.name, inputs=tuple(map(self._tensor, self._inputs(op)[:-1])))
        if op.op == "MaxPool" and len(set(size := _pair(op, "ksize"))) == 1:
            return self._window(op, MaxPool(name=op.name, inputs=(self._tensor(self._input(op, 0)),), size=size[0]))
        if op.op == "ResizeNearestNeighbor" and not op.attr["align_corners"].b:
            source, (height, width) = self._tensor(self._input(op, 0)), self._constant(op, 1).tolist()
            node = Upsample(name=op.name, inputs=(source,), factor=height // self.shapes[source].height)
            if node.shape(self.shapes[source])[1:] == (height, width):
                return node
        raise _unknown(op)

    def _window(self, op: _Op, node: _W) -> _W:
        if op.attr["data_format"].s not in (b"", b"NHWC") or op.attr["padding"].s not in (b"SAME", b"VALID"):
            raise _unknown(op, ", which must be NHWC with SAME or VALID padding,")
        node = replace(node, stride=_pair(op, "strides"))
        if op.attr["padding"].s == b"VALID":
            return node
        return replace(node, pads=same_pads(node, self.shapes[node.inputs[0]]))

    def _conv(self, biased: _Op) -> tuple[Conv, dict[str, int | None]]:
        op = self._input(biased, 0)
        (kernel, weight_position), (bias, bias_position) = self._parameter(op), self._parameter(biased)
        source, pads, padded = self._conv_input(op)
        groups = 1 if op.op == "Conv2D" else kernel.shape[2]
        channels, dilation = self.shapes[source].channels, _pair(op, "dilations")
        weight = kernel.reshape(*kernel.shape[:2], kernel.shape[2] // groups, -1).transpose(3, 2, 0, 1).copy()
        if kernel.shape[2] != channels or bias.shape != weight.shape[:1] or dilation[0] != dilation[1]:
            raise _unknown(op, f" with a kernel of {kernel.shape} on {channels} channels")
        conv = Conv(
            name=op.name, inputs=(source,), weight=weight, bias=bias, groups=groups, dilation=dilation[0], pads=pads
        )
        return self._window(op, conv), {"weight": weight_position, "bias": bias_position, "padded": padded}

    def _conv_input(self, op: _Op) -> tuple[str, Pads, int | None]:
        """The tensor, the explicit padding, and the padded tensor's position if it is another."""
        fix = self._input(op, 0, "FixNeuron")
        pad = self._input(fix, 0)
        if pad.op != "Pad":
            return self._tensor(fix), Pads(), None
        source = self._tensor(self._input(pad, 0))
        batch, (top, bottom), (left, right), channels = self._constant(pad, 1).tolist()
        if any(batch + channels) or op.attr["padding"].s != b"VALID":
            raise _unknown(pad)
        position = _position(fix)
        return source, Pads(top, left, bottom, right), None if position == self.fixes[source].output else position

    def _parameter(self, op: _Op) -> tuple[Array, int]:
        """AMD's files hold unrounded floats. The compiler rounds them half away from zero."""
        fix = self._input(op, 1, "FixNeuron")
        scale = 2.0 ** _position(fix)
        steps = self._constant(fix, 0).astype(np.float64) * scale
        rounded = np.clip(np.copysign(np.floor(np.abs(steps) + 0.5), steps), -128, 127)
        return (rounded / scale).astype(np.float32), _position(fix)

    def _hard_swish(self, product: _Op) -> tuple[Node, dict[str, int | None]]:
        before, gate = self._input(product, 0, "FixNeuron"), self._input(product, 1, "FixNeuron")
        gained = self._input(gate, 0, "Mul")
        scaled = self._input(gained, 0, "Mul")
        shifted = self._input(self._input(scaled, 0, "Relu6"), 0, *_ADDS)
        constants = [self._constant(op, 1).item() for op in (shifted, scaled, gained)]
        conv = self.nodes[self._tensor(before)]
        if not (
            np.allclose(constants, [3, 1 / 6, HARD_SIGMOID_GAIN], rtol=1e-6)
            and self._input(shifted, 0).name == before.name
            and isinstance(conv, Conv)
            and conv.activation == LINEAR
        ):
            raise _unknown(product)
        fix = self.fixes[conv.name]
        positions = {"weight": fix.weight, "bias": fix.bias, "padded": fix.padded, "before_activation": fix.output}
        return replace(conv, activation=HARD_SWISH), positions | {"gate": _position(gate)}
