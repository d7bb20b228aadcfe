"""A model as ONNX: one NCHW input, and one raw output a head.

Opset 13 with IR 7 is the newest that TensorRT 8.2, the Jetson Nano's last, can parse. Other dialects subclass
`OnnxWriter` and replace the methods that differ. Only the ONNX that a model carries can depend on the batch size.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
import onnx
from onnx import TensorProto, compose, helper

from edgekiln.formats.methods import METHODS
from edgekiln.formats.onnx.carried import CARRIED, TAIL, opset_of
from edgekiln.model.activations import HARD_SIGMOID, LINEAR, Activation
from edgekiln.model.graph import INPUT, Model, Tail
from edgekiln.model.nodes import (
    Activate,
    Add,
    AvgPool,
    Concat,
    Conv,
    ConvTranspose,
    GlobalAvgPool,
    MaxPool,
    Mul,
    Node,
    Opaque,
    Reorg,
    Resize,
    Slice,
    Upsample,
)

_ONE_OP = {"relu": "Relu", "logistic": "Sigmoid", "tanh": "Tanh"}


def to_onnx(model: Model, outputs: Sequence[str] | None = None) -> onnx.ModelProto:
    """The float model. `outputs` names tensors to return in place of the heads."""
    return OnnxWriter(model).build(outputs)


class OnnxWriter:
    """Each node's method takes the names of its input tensors, adds ops, and returns the name of its result."""

    opset = 13
    ir_version = 7

    def __init__(self, model: Model) -> None:
        self.model = model
        self.proto = onnx.ModelProto(ir_version=self.ir_version, producer_name="edgekiln")
        self.proto.opset_import.add(domain="", version=self.opset)
        self.proto.graph.name = "detector"
        self._scope, self._count = INPUT, 0

    def build(self, outputs: Sequence[str] | None = None) -> onnx.ModelProto:
        self._write({INPUT: self.input()}, self.model.nodes)
        if self.model.tail and not outputs:
            self.tail(self.model.tail)
        return self._with_ends([INPUT], [] if self.proto.graph.output else outputs or self.model.outputs)

    def build_part(self, inputs: Sequence[str], nodes: Sequence[Node], outputs: Sequence[str]) -> onnx.ModelProto:
        self._write({name: name for name in inputs}, nodes)
        return self._with_ends(inputs, outputs)

    def _write(self, tensors: dict[str, str], nodes: Sequence[Node]) -> None:
        for node in nodes:
            self._scope, self._count = node.name, 0
            tensors[node.name] = self._name(self.node(node, [tensors[name] for name in node.inputs]), node.name)

    def _with_ends(self, inputs: Sequence[str], outputs: Sequence[str]) -> onnx.ModelProto:
        for group, names in ((self.proto.graph.input, inputs), (self.proto.graph.output, outputs)):
            group.extend(map(self.declare, names))
        return self.proto

    def declare(self, name: str) -> onnx.ValueInfoProto:
        return helper.make_tensor_value_info(name, TensorProto.FLOAT, [1, *self.model.shapes[name]])

    def tail(self, tail: Tail) -> None:
        carried = onnx.load_from_string(tail.onnx)
        self._scope, self._count = TAIL, 0
        results = self.inline(carried, tail.inputs)
        for result, declared, name in zip(results, carried.graph.output, self.model.spec.tensors, strict=True):
            self._name(result if len(results) == 1 else self.op("Identity", result), name)
            self.proto.graph.node[-1].doc_string = CARRIED
            self.proto.graph.output.add(name=name, type=declared.type)

    def inline(self, carried: onnx.ModelProto, inputs: Sequence[str]) -> list[str]:
        """Copy the nodes and constants of carried ONNX under this scope, and return the names of its outputs."""
        if opset_of(carried) > self.opset >= OnnxWriter.opset:
            self.proto.opset_import[0].version, self.proto.ir_version = opset_of(carried), carried.ir_version
        graph = compose.add_prefix_graph(carried.graph, f"{self._scope}/")
        given = {tensor.name: name for tensor, name in zip(graph.input, inputs, strict=True)}
        self.proto.graph.initializer.extend(graph.initializer)
        for node in graph.node:
            node.input[:] = [given.get(name, name) for name in node.input]
            node.doc_string = CARRIED
            self.proto.graph.node.append(node)
            self._count += 1
        return [given.get(tensor.name, tensor.name) for tensor in graph.output]

    def op(self, kind: str, *inputs: str, **attributes: Any) -> str:
        name = self._fresh(kind)
        self.proto.graph.node.append(helper.make_node(kind, inputs, [name], name, **attributes))
        return name

    def constant(self, value: Any, dtype: Any = np.float32) -> str:
        name = self._fresh("constant")
        array = np.asarray(value, dtype)
        kind = helper.np_dtype_to_tensor_dtype(array.dtype)
        self.proto.graph.initializer.add(name=name, data_type=kind, dims=array.shape, raw_data=array.tobytes())
        return name

    def input(self) -> str:
        """The tensor that the first nodes read."""
        return INPUT

    def node(self, node: Node, inputs: list[str]) -> str:
        return self.activate(node.activation, getattr(self, METHODS[type(node)])(node, *inputs))

    def activate(self, activation: Activation, source: str) -> str:
        if activation == LINEAR:
            return source
        if activation.kind == "leaky":
            return self.op("LeakyRelu", source, alpha=activation.slope)
        if activation.kind == "relu6":
            return self.clip(source, 0, 6)
        if activation == HARD_SIGMOID:
            return self.op("HardSigmoid", source, alpha=1 / 6, beta=0.5)
        if activation.kind in _ONE_OP:
            return self.op(_ONE_OP[activation.kind], source)
        gates = {
            "mish": lambda: self.op("Tanh", self.softplus(source)),
            "swish": lambda: self.op("Sigmoid", source),
            "hard_swish": lambda: self.activate(HARD_SIGMOID, source),
        }
        return self.op("Mul", source, gates[activation.kind]())

    def clip(self, source: str, low: float, high: float) -> str:
        return self.op("Clip", source, self.constant(low), self.constant(high))

    def softplus(self, source: str) -> str:
        return self.op("Softplus", source)

    def weight(self, node: Conv) -> str:
        return self.constant(node.weight)

    def bias(self, node: Conv) -> str:
        return self.constant(node.bias)

    def conv(self, node: Conv, source: str) -> str:
        return self.op(
            "Conv",
            source,
            self.weight(node),
            self.bias(node),
            kernel_shape=node.weight.shape[2:],
            strides=node.stride,
            pads=node.pads,
            dilations=[node.dilation] * 2,
            group=node.groups,
        )

    def conv_transpose(self, node: ConvTranspose, source: str) -> str:
        return self.op(
            "ConvTranspose",
            source,
            self.constant(node.weight),
            self.constant(node.bias),
            kernel_shape=node.weight.shape[2:],
            strides=node.stride,
            pads=[max(pad, 0) for pad in node.pads],
            output_padding=[max(-pad, 0) for pad in node.pads[2:]],
            group=node.groups,
        )

    def avg_pool(self, node: AvgPool, source: str) -> str:
        window = {"kernel_shape": node.span, "strides": node.stride, "pads": node.pads}
        return self.op("AveragePool", source, **window, count_include_pad=int(node.counts_pads))

    def max_pool(self, node: MaxPool, source: str) -> str:
        return self.op("MaxPool", source, kernel_shape=node.span, strides=node.stride, pads=node.pads)

    def global_avg_pool(self, node: GlobalAvgPool, source: str) -> str:
        return self.op("GlobalAveragePool", source)

    def upsample(self, node: Upsample, source: str) -> str:
        scales = self.constant([1, 1, node.factor, node.factor])
        return self.op(
            "Resize",
            source,
            "",
            scales,
            mode="nearest",
            coordinate_transformation_mode="asymmetric",
            nearest_mode="floor",
        )

    def resize(self, node: Resize, source: str) -> str:
        # Scales, unlike sizes, do not depend on the batch. They serve where float32 holds them exactly.
        _, height, width = self.model.shapes[node.inputs[0]]
        scales = [1, 1, node.height / height, node.width / width]
        if np.array_equal(np.array(scales, np.float32), scales):
            target = [self.constant(scales)]
        else:
            ends = (self.constant([value], np.int64) for value in (0, 2))
            kept = self.op("Slice", self.op("Shape", source), *ends)
            target = ["", self.op("Concat", kept, self.constant([node.height, node.width], np.int64), axis=0)]
        return self.op("Resize", source, "", *target, mode="linear", coordinate_transformation_mode=node.alignment)

    def opaque(self, node: Opaque, *sources: str) -> str:
        return self.inline(onnx.load_from_string(node.onnx), sources)[0]

    def concat(self, node: Concat, *sources: str) -> str:
        return self.op("Concat", *sources, axis=1)

    def slice(self, node: Slice, source: str) -> str:
        return self.op("Slice", source, *(self.constant([value], np.int64) for value in (node.start, node.stop, 1)))

    def add(self, node: Add, first: str, second: str) -> str:
        return self.op("Add", first, second)

    def mul(self, node: Mul, first: str, second: str) -> str:
        return self.op("Mul", first, second)

    def identity(self, node: Activate, source: str) -> str:
        return source

    def reorg(self, node: Reorg, source: str) -> str:
        view = self.constant([-1, *node.view(self.model.shapes[node.inputs[0]])], np.int64)
        moved = self.op("Transpose", self.op("Reshape", source, view), perm=[0, *(axis + 1 for axis in node.ORDER)])
        return self.op("Reshape", moved, self.constant([-1, *self.model.shapes[node.name]], np.int64))

    def _fresh(self, kind: str) -> str:
        self._count += 1
        return f"{self._scope}/{kind}_{self._count}"

    def _name(self, tensor: str, name: str) -> str:
        """Give a node's last tensor the node's own name, so that files can be compared layer by layer."""
        nodes = self.proto.graph.node
        if not (self._count and nodes[-1].output[0] == tensor):
            self.op("Identity", tensor)
        nodes[-1].output[0] = name
        return name
