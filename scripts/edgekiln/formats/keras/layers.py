"""A model as a list of stock Keras layers, NHWC, with only the options that every Keras since TF 1.15's knows."""

from dataclasses import replace

import numpy as np

from edgekiln.formats.graphdef.carried.algebra import tensor
from edgekiln.formats.graphdef.carried.translate import translate_opaque, translate_tail
from edgekiln.formats.graphdef.padding import average_form, padding_mode
from edgekiln.formats.graphdef.transposed import unpadded
from edgekiln.formats.keras.algebra import KerasAlgebra
from edgekiln.formats.keras.scope import Layer, Scope
from edgekiln.formats.onnx.carried import TAIL
from edgekiln.model.activations import LINEAR, Activation
from edgekiln.model.graph import INPUT, Model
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
    Pads,
    Reorg,
    Resize,
    Shape,
    Slice,
    Upsample,
)
from edgekiln.model.passes.kernels import split_groups, undilated

_NEVER_WINS = 2.0**100
_MERGES = {Concat: "Concatenate", Add: "Add", Mul: "Multiply"}


def to_layers(model: Model) -> list[Layer]:
    """The last layer of each node has the node's name."""
    layers = []
    for node in model.nodes:
        *inner, last = _NodeLayers(model, Scope(node.name), node, model.shapes[node.inputs[0]]).build()
        layers += [*inner, replace(last, name=node.name)]
    if model.tail:
        scope = Scope(TAIL)
        results = translate_tail(model, _algebra(model, scope))
        layers += scope.layers
        for name, result in zip(model.spec.tensors, results, strict=True):
            layers.append(Layer("Activation", name, (result,), {"activation": "linear"}, ()))
    needed, kept = set(model.spec.tensors), []
    for layer in reversed(layers):  # carried ONNX may split off a part that nothing reads
        if layer.name in needed:
            needed.update(layer.inputs)
            kept.append(layer)
    return kept[::-1]


def _algebra(model: Model, scope: Scope) -> KerasAlgebra:
    def write_conv(conv: Conv, source: str, shape: Shape) -> str:
        return _NodeLayers(model, scope, conv, shape).conv(conv, source)

    return KerasAlgebra(scope, model.shapes[INPUT], write_conv)


class _NodeLayers:
    """The layers of one node. Each method takes the names of layers, adds some, and returns the name of the last."""

    def __init__(self, model: Model, scope: Scope, node: Node, source: Shape) -> None:
        self.model, self.node, self.source = model, node, source
        self.layers, self.add, self.algebra = scope.layers, scope.add, _algebra(model, scope)

    def build(self) -> list[Layer]:
        result = self.activate(self.node.activation, self.compute(self.node, self.node.inputs[0]))
        if not self.layers or self.layers[-1].name != result:
            self.function("linear", result)
        return self.layers

    def compute(self, node: Node, source: str) -> str:
        match node:
            case Conv():
                return self.conv(node, source)
            case ConvTranspose():
                return self.conv_transpose(node, source)
            case MaxPool():
                return self.max_pool(node, source)
            case AvgPool():
                return self.avg_pool(node, source)
            case Resize():
                return self.resize(node, source)
            case Opaque():
                return translate_opaque(self.model, node, node.inputs, self.algebra)
            case GlobalAvgPool():
                return self.add("AveragePooling2D", source, pool_size=self.source[1:])
            case Upsample():
                return self.add("UpSampling2D", source, size=(node.factor, node.factor))
            case Slice():
                return self.channels(self.swap(source), node.start, node.stop)
            case Reorg():
                return self.reorg(node, source)
            case Activate():
                return source
        return self.add(_MERGES[type(node)], *node.inputs)

    def activate(self, activation: Activation, source: str) -> str:
        match activation.kind:
            case LINEAR.kind:
                return source
            case "leaky" if not isinstance(self.node, Conv):
                # TensorFlow's oneDNN pass fuses LeakyReLU into a convolution and an Add before it, and loses the slope.
                slopes = np.full((1, 1, 1), activation.slope, np.float32)
                return self.add("PReLU", source, weights=(slopes,), shared_axes=(1, 2, 3))
            case "leaky":
                return self.add("LeakyReLU", source, alpha=activation.slope)
            case "relu":
                return self.add("ReLU", source)
            case "relu6":
                return self.add("ReLU", source, max_value=6.0)
            case "mish":
                return self.add("Multiply", source, self.function("tanh", self.function("softplus", source)))
            case "swish":
                return self.add("Multiply", source, self.function("sigmoid", source))
            case "hard_sigmoid":
                return self.hard_sigmoid(source)
            case "hard_swish":
                return self.add("Multiply", source, self.hard_sigmoid(source))
        return self.function({"logistic": "sigmoid", "tanh": "tanh"}[activation.kind], source)

    def hard_sigmoid(self, source: str) -> str:
        """Keras's own has a slope of 0.2 before Keras 3, and of 1/6 from then on."""
        channels = self.model.shapes[self.node.name].channels
        weights = np.full((1, 1, channels, 1), 1 / 6, np.float32), np.full(channels, 0.5, np.float32)
        return self.add("ReLU", self.add("DepthwiseConv2D", source, weights=weights, kernel_size=(1, 1)), max_value=1.0)

    def function(self, name: str, source: str) -> str:
        return self.add("Activation", source, activation=name)

    def conv(self, node: Conv, source: str) -> str:
        padding = padding_mode(node, self.source)
        if padding is None or (node.depthwise and node.stride[0] != node.stride[1]):
            source, padding = self.pad(source, node.pads), "VALID"
        if node.dilation > 1 and (node.depthwise or node.stride != (1, 1)):
            node = undilated(node)  # Keras refuses or ignores dilation there
        if node.depthwise:
            return self.depthwise(node, source, padding)
        if node.groups == 1:
            return self.dense(node, source, padding)
        swapped = self.swap(source)
        parts = [
            self.dense(part, self.channels(swapped, channels.start, channels.stop), padding)
            for channels, part in split_groups(node)
        ]
        return self.add("Concatenate", *parts)

    def dense(self, node: Conv, source: str, padding: str) -> str:
        return self.add(
            "Conv2D",
            source,
            weights=(node.weight.transpose(2, 3, 1, 0), node.bias),
            filters=len(node.weight),
            kernel_size=node.weight.shape[2:],
            strides=node.stride,
            padding=padding.lower(),
            dilation_rate=(node.dilation, node.dilation),
        )

    def depthwise(self, node: Conv, source: str, padding: str) -> str:
        """TensorFlow's needs equal strides, so unequal ones are left to a pool of one cell."""
        kernel = node.weight.reshape(node.groups, -1, *node.span).transpose(2, 3, 0, 1)
        equal = node.stride[0] == node.stride[1]
        result = self.add(
            "DepthwiseConv2D",
            source,
            weights=(kernel, node.bias),
            kernel_size=node.span,
            strides=node.stride if equal else (1, 1),
            padding=padding.lower(),
            depth_multiplier=kernel.shape[3],
        )
        return result if equal else self.add("MaxPooling2D", result, pool_size=(1, 1), strides=node.stride)

    def conv_transpose(self, node: ConvTranspose, source: str) -> str:
        (kernels, crop), parts = unpadded(node), []
        swapped, inputs = self.swap(source) if node.groups > 1 else None, self.source.channels // node.groups
        for index, (kernel, bias) in enumerate(zip(kernels, np.split(node.bias, node.groups), strict=True)):
            part = self.channels(swapped, index * inputs, (index + 1) * inputs) if swapped else source
            options = {"filters": len(bias), "kernel_size": kernel.shape[:2], "strides": node.stride}
            parts.append(self.add("Conv2DTranspose", part, weights=(kernel, bias), **options))
        total = self.add("Concatenate", *parts) if swapped else parts[0]
        return self.add("Cropping2D", total, cropping=((crop.top, crop.bottom), (crop.left, crop.right)))

    def avg_pool(self, node: AvgPool, source: str) -> str:
        padding, gains = average_form(node, self.source)
        source = source if padding else self.pad(source, node.pads)
        mode = (padding or "VALID").lower()
        result = self.add("AveragePooling2D", source, pool_size=node.span, strides=node.stride, padding=mode)
        return result if gains is None else self.add("Multiply", result, self.algebra.name(gains))

    def resize(self, node: Resize, source: str) -> str:
        """UpSampling2D takes only whole factors, and aligns its cells differently in each Keras."""
        channels, height, width = self.source
        result = self.algebra.mix(tensor(source, (height, width, channels)), node.matrix(height, node.height).T, 0)
        return self.algebra.name(self.algebra.mix(result, node.matrix(width, node.width).T, 1))

    def max_pool(self, node: MaxPool, source: str) -> str:
        padding = padding_mode(node, self.source)
        if padding is None:
            # Keras pads only with zeros, which would win. So add a map that is 0 inside, and hugely negative around.
            inside = self.pad(self.affine(source, self.source.channels, 0, 1), node.pads)
            border = self.affine(inside, 1, _NEVER_WINS, -_NEVER_WINS)
            source, padding = self.add("Add", self.pad(source, node.pads), border), "VALID"
        return self.add("MaxPooling2D", source, pool_size=node.span, strides=node.stride, padding=padding.lower())

    def affine(self, source: str, channels: int, gain: float, bias: float) -> str:
        weights = (np.full((1, 1, channels, 1), gain, np.float32), np.full(1, bias, np.float32))
        return self.add("Conv2D", source, weights=weights, filters=1, kernel_size=(1, 1))

    def pad(self, source: str, pads: Pads) -> str:
        return self.add("ZeroPadding2D", source, padding=((pads.top, pads.bottom), (pads.left, pads.right)))

    def swap(self, source: str) -> str:
        """Swap the rows and the channels, since Keras can crop only the rows and the columns."""
        return self.add("Permute", source, dims=(3, 2, 1))

    def channels(self, swapped: str, start: int, stop: int) -> str:
        return self.swap(self.add("Cropping2D", swapped, cropping=((start, self.source.channels - stop), (0, 0))))

    def reorg(self, node: Reorg, source: str) -> str:
        view = self.add("Reshape", self.add("Permute", source, dims=(3, 1, 2)), target_shape=node.view(self.source))
        moved = self.add("Permute", view, dims=tuple(axis + 1 for axis in node.ORDER))
        planes = self.add("Reshape", moved, target_shape=tuple(node.shape(self.source)))
        return self.add("Permute", planes, dims=(2, 3, 1))
