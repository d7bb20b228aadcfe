"""A model as a frozen GraphDef: one NHWC input in 0..1, and a raw NHWC output for each tensor of a head.

Every op runs on a CPU in TensorFlow 1.15 and in 2. The last op of each node has the node's own name.
The outputs of a tail keep the shapes that they have in ONNX.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from edgekiln.formats.graphdef.algebra import GraphAlgebra
from edgekiln.formats.graphdef.carried.translate import translate_opaque, translate_tail
from edgekiln.formats.graphdef.padding import average_form, padding_mode
from edgekiln.formats.graphdef.protos import FLOAT, INT32, GraphDef, attribute, shape_attribute, tensor_attribute
from edgekiln.formats.graphdef.transposed import unpadded
from edgekiln.formats.methods import METHODS
from edgekiln.formats.onnx.carried import TAIL
from edgekiln.model.activations import HARD_SIGMOID, LINEAR, Activation
from edgekiln.model.graph import INPUT, Model
from edgekiln.model.nodes import (
    Activate,
    Add,
    AvgPool,
    Conv,
    ConvTranspose,
    GlobalAvgPool,
    MaxPool,
    Mul,
    Node,
    Opaque,
    Reorg,
    Resize,
    Shape,
    Slice,
    Upsample,
    Window,
)
from edgekiln.model.passes.kernels import undilated
from edgekiln.runtime.arrays import Array

_ONE_OP = {"relu": "Relu", "relu6": "Relu6", "logistic": "Sigmoid", "tanh": "Tanh"}


def to_graphdef(model: Model, *, free_batch: bool = False) -> Any:
    """The float model, with a batch of 1. vai_q_tensorflow calibrates in batches, and needs `free_batch`."""
    return GraphWriter(model).build(free_batch=free_batch)


class GraphWriter:
    """Each node's method takes the names of its input tensors, adds ops, and returns the name of its result."""

    def __init__(self, model: Model) -> None:
        self.model = model
        self.shapes = dict(model.shapes)
        self.graph = GraphDef()
        self.scope = INPUT
        self._taken: set[str] = set()

    def build(self, *, free_batch: bool) -> Any:
        channels, height, width = self.model.shapes[INPUT]
        shape = shape_attribute((-1 if free_batch else 1, height, width, channels))
        self.add_node(INPUT, "Placeholder", dtype=FLOAT, shape=shape)
        tensors = {INPUT: self.result(INPUT)}
        for node in self.model.nodes:
            self.scope = node.name
            tensors[node.name] = self.node(node, [tensors[name] for name in node.inputs])
        if self.model.tail:
            self.scope = TAIL
            results = translate_tail(self.model, GraphAlgebra(self))
            for name, result in zip(self.model.spec.tensors, results, strict=True):
                self.add_node(name, "Identity", result, T=FLOAT)
        return self.graph

    def node(self, node: Node, inputs: list[str]) -> str:
        self.activate(node.activation, getattr(self, METHODS[type(node)])(node, *inputs))
        self.graph.node[-1].name = node.name
        return self.result(node.name)

    def add_node(self, name: str, kind: str, *inputs: str, **attributes: Any) -> str:
        values = {key: attribute(value) for key, value in attributes.items()}
        self.graph.node.add(name=name, op=kind, input=inputs, attr=values)
        return name

    def op(self, kind: str, *inputs: str, **attributes: Any) -> str:
        return self.add_node(self._fresh(kind), kind, *inputs, T=FLOAT, **attributes)

    def constant(self, role: str, value: Any) -> str:
        tensor = tensor_attribute(np.asarray(value))
        dtype = INT32 if tensor.tensor.dtype == INT32.type else FLOAT
        return self.add_node(self._fresh(role), "Const", dtype=dtype, value=tensor)

    def result(self, name: str) -> str:
        """The tensor that the readers of a finished node get."""
        return name

    def parameter(self, role: str, values: Array) -> str:
        """A convolution's `weight` or `bias`."""
        return self.constant(role, values)

    def activate(self, activation: Activation, source: str) -> str:
        if activation == LINEAR:
            return source
        if activation.kind == "leaky":
            return self.op("LeakyRelu", source, alpha=float(activation.slope))
        if activation == HARD_SIGMOID:
            return self.hard_sigmoid(source)
        if activation.kind in _ONE_OP:
            return self.op(_ONE_OP[activation.kind], source)
        gates = {
            "mish": lambda: self.op("Tanh", self.op("Softplus", source)),
            "swish": lambda: self.op("Sigmoid", source),
            "hard_swish": lambda: self.hard_sigmoid(source),
        }
        return self.op("Mul", source, gates[activation.kind]())

    def hard_sigmoid(self, source: str) -> str:
        """vai_q_tensorflow knows it by these ops, with the inputs in this order, and adds the DPU's gain itself."""
        ramp = self.op("Relu6", self.op("Add", source, self.constant("offset", [3.0])))
        return self.op("Mul", ramp, self.constant("scale", [1 / 6]))

    def conv(self, node: Conv, source: str) -> str:
        if node.dilation > 1 and (node.depthwise or node.stride != (1, 1)):
            node = undilated(node)  # CPU kernels ignore or refuse the attribute there
        source, padding = self._padded(node, source)
        kernel = node.weight.transpose(2, 3, 1, 0)
        if node.depthwise:
            total = self._depthwise(node, source, kernel, padding)
        elif node.groups == 1:
            total = self._dense(node, source, kernel, padding)
        else:  # TensorFlow 1 has no grouped convolution on a CPU
            split = self.op("Split", self.constant("axis", 3), source, num_split=node.groups)
            kernels = np.split(kernel, node.groups, axis=3)
            parts = [self._dense(node, f"{split}:{index}", part, padding) for index, part in enumerate(kernels)]
            total = self.concat(node, *parts)
        return self.op("BiasAdd", total, self.parameter("bias", node.bias), data_format="NHWC")

    def carried_conv(self, conv: Conv, source: str, shape: Shape) -> str:
        self.shapes[source] = shape
        return self.conv(replace(conv, inputs=(source,)), source)

    def conv_transpose(self, node: ConvTranspose, source: str) -> str:
        (kernels, crop), (_, height, width) = unpadded(node), self.shapes[node.name]
        sources = [source]
        if node.groups > 1:
            split = self.op("Split", self.constant("axis", 3), source, num_split=node.groups)
            sources = [f"{split}:{index}" for index in range(node.groups)]
        size = self.batch_by([crop.top + height + crop.bottom, crop.left + width + crop.right, kernels[0].shape[2]])
        parts = [
            self.slide("Conv2DBackpropInput", node.stride, "VALID", size, self.parameter("weight", kernel), part)
            for kernel, part in zip(kernels, sources, strict=True)
        ]
        total = self.concat(node, *parts) if node.groups > 1 else parts[0]
        begin = self.constant("begin", [0, crop.top, crop.left, 0])
        kept = self.op("Slice", total, begin, self.constant("size", [-1, height, width, len(node.bias)]), Index=INT32)
        return self.op("BiasAdd", kept, self.parameter("bias", node.bias), data_format="NHWC")

    def pad(self, node: Window, source: str) -> str:
        top, left, bottom, right = node.used_pads(self.shapes[node.inputs[0]])
        amounts = self.constant("paddings", [[0, 0], [top, bottom], [left, right], [0, 0]])
        if isinstance(node, MaxPool):
            return self.op("PadV2", source, amounts, self.constant("lowest", np.finfo(np.float32).min), Tpaddings=INT32)
        return self.op("Pad", source, amounts, Tpaddings=INT32)

    def max_pool(self, node: MaxPool, source: str) -> str:
        source, padding = self._padded(node, source)
        return self.slide("MaxPool", node.stride, padding, source, ksize=[1, *node.span, 1])

    def avg_pool(self, node: AvgPool, source: str) -> str:
        padding, gains = average_form(node, self.shapes[node.inputs[0]])
        source = source if padding else self.pad(node, source)
        result = self.slide("AvgPool", node.stride, padding or "VALID", source, ksize=[1, *node.span, 1])
        return result if gains is None else self.op("Mul", result, self.constant("gains", gains))

    def global_avg_pool(self, node: GlobalAvgPool, source: str) -> str:
        return self.op("Mean", source, self.constant("axes", [1, 2]), Tidx=INT32, keep_dims=True)

    def upsample(self, node: Upsample, source: str) -> str:
        size = self.constant("size", self.model.shapes[node.name][1:])
        return self.op("ResizeNearestNeighbor", source, size, align_corners=False, half_pixel_centers=False)

    def resize(self, node: Resize, source: str) -> str:
        return self.op(
            "ResizeBilinear",
            source,
            self.constant("size", [node.height, node.width]),
            align_corners=node.alignment == "align_corners",
            half_pixel_centers=node.alignment == "half_pixel",
        )

    def opaque(self, node: Opaque, *sources: str) -> str:
        return self.op("Identity", translate_opaque(self.model, node, sources, GraphAlgebra(self)))

    def concat(self, node: Node, *sources: str) -> str:
        return self.op("ConcatV2", *sources, self.constant("axis", 3), N=len(sources), Tidx=INT32)

    def slice(self, node: Slice, source: str) -> str:
        begin = self.constant("begin", [0, 0, 0, node.start])
        return self.op("Slice", source, begin, self.constant("size", [-1, -1, -1, node.stop - node.start]), Index=INT32)

    def add(self, node: Add, first: str, second: str) -> str:
        return self.op("AddV2", first, second)

    def mul(self, node: Mul, first: str, second: str) -> str:
        return self.op("Mul", first, second)

    def identity(self, node: Activate, source: str) -> str:
        return self.op("Identity", source) if node.activation == LINEAR else source

    def reorg(self, node: Reorg, source: str) -> str:
        """The shuffle is defined on the memory order of NCHW."""
        view = self.reshape(self.transpose(source, [0, 3, 1, 2]), node.view(self.model.shapes[node.inputs[0]]))
        moved = self.transpose(view, [0, *(axis + 1 for axis in node.ORDER)])
        return self.transpose(self.reshape(moved, self.model.shapes[node.name]), [0, 2, 3, 1])

    def batch_by(self, sizes: Sequence[int]) -> str:
        """A vector of the number of pictures, and then these sizes."""
        shape = self.op("Shape", INPUT, out_type=INT32)
        first = self.constant("begin", [0]), self.constant("size", [1])
        batch = self.add_node(self._fresh("batch"), "Slice", shape, *first, T=INT32, Index=INT32)
        parts = batch, self.constant("sizes", sizes), self.constant("axis", 0)
        return self.add_node(self._fresh("shape"), "ConcatV2", *parts, T=INT32, N=2, Tidx=INT32)

    def transpose(self, source: str, order: list[int]) -> str:
        return self.op("Transpose", source, self.constant("order", order), Tperm=INT32)

    def reshape(self, source: str, shape: tuple[int, ...]) -> str:
        return self.op("Reshape", source, self.constant("shape", [-1, *shape]), Tshape=INT32)

    def _padded(self, node: Window, source: str) -> tuple[str, str]:
        mode = padding_mode(node, self.shapes[node.inputs[0]])
        return (source, mode) if mode else (self.pad(node, source), "VALID")

    def _dense(self, node: Conv, source: str, kernel: Array, padding: str) -> str:
        weight, dilations = self.parameter("weight", kernel), [1, node.dilation, node.dilation, 1]
        return self.slide("Conv2D", node.stride, padding, source, weight, dilations=dilations)

    def _depthwise(self, node: Conv, source: str, kernel: Array, padding: str) -> str:
        weight = self.parameter("weight", kernel.reshape(*kernel.shape[:2], node.groups, -1))
        if node.stride[0] == node.stride[1]:
            return self.slide("DepthwiseConv2dNative", node.stride, padding, source, weight, dilations=[1] * 4)
        # TensorFlow wants equal strides here, so compute every cell and keep those that are wanted.
        source = self.pad(node, source) if padding == "SAME" else source
        every = self.slide("DepthwiseConv2dNative", (1, 1), "VALID", source, weight, dilations=[1] * 4)
        return self.slide("MaxPool", node.stride, "VALID", every, ksize=[1] * 4)

    def slide(self, kind: str, stride: tuple[int, int], padding: str, *inputs: str, **attributes: Any) -> str:
        return self.op(kind, *inputs, strides=[1, *stride, 1], padding=padding, data_format="NHWC", **attributes)

    def _fresh(self, role: str) -> str:
        name, count = f"{self.scope}/{role}", 0
        while name in self._taken:
            count += 1
            name = f"{self.scope}/{role}_{count}"
        self._taken.add(name)
        return name
