"""The layers of well-known networks, without weights, rebuilt from their papers for the DPU's speed model."""

import numpy as np

from edgekiln.model.activations import HARD_SIGMOID, HARD_SWISH, LINEAR, RELU, Activation
from edgekiln.model.graph import INPUT, Model
from edgekiln.model.nodes import Add, Concat, Conv, MaxPool, Mul, Node, Pads, Shape
from edgekiln.runtime.tasks.classification import ClassHead
from edgekiln.runtime.tasks.spec import Spec

# Expansion, kernel, outputs, repeats and stride of each group of inverted residual blocks.
_MOBILENET_V2 = (1, 3, 16, 1, 1), (6, 3, 24, 2, 2), (6, 3, 32, 3, 2), (6, 3, 64, 4, 2), (6, 3, 96, 3, 1)
_EFFICIENTNET = (1, 3, 16, 1, 1), (6, 3, 24, 2, 2), (6, 5, 40, 2, 2), (6, 3, 80, 3, 2), (6, 5, 112, 3, 1)


class _Builder:
    def __init__(self, size: int) -> None:
        self.size, self.shapes, self.nodes = size, {INPUT: Shape(3, size, size)}, list[Node]()

    @property
    def name(self) -> str:
        return f"layer{len(self.nodes)}"

    def add(self, node: Node) -> str:
        self.nodes.append(node)
        self.shapes[node.name] = node.shape(*(self.shapes[name] for name in node.inputs))
        return node.name

    def conv(self, x: str, outputs: int | None, size: int = 1, stride: int = 1, activation: Activation = RELU) -> str:
        """With no number of outputs it is depthwise."""
        inputs = self.shapes[x].channels
        weight = np.broadcast_to(np.float32(0), (outputs or inputs, inputs if outputs else 1, size, size))
        pads = Pads() if size == stride else Pads(*[size // 2] * 4)
        window = {"stride": (stride, stride), "pads": pads, "groups": 1 if outputs else inputs}
        bias = weight[:, 0, 0, 0]
        return self.add(Conv(name=self.name, inputs=(x,), weight=weight, bias=bias, activation=activation, **window))  # type: ignore[arg-type]

    def whole(self, x: str, outputs: int | None = None) -> str:
        """A global average, or with outputs a fully connected layer."""
        return self.conv(x, outputs, self.shapes[x].width, self.shapes[x].width)

    def pool(self, x: str, size: int = 3, stride: int = 2) -> str:
        pads = Pads(*[(size - 1) // 2] * 4)
        return self.add(MaxPool(name=self.name, inputs=(x,), size=size, stride=(stride, stride), pads=pads))

    def join(self, kind: type[Node], *inputs: str) -> str:
        return self.add(kind(name=self.name, inputs=inputs))

    def inverted(
        self, x: str, wide: int, size: int, outputs: int, stride: int, activation: Activation = RELU, squeezed: int = 0
    ) -> str:
        y = self.conv(x, wide, activation=activation) if wide != self.shapes[x].channels else x
        y = self.conv(y, None, size, stride, activation)
        if squeezed:
            y = self.join(Mul, y, self.conv(self.conv(self.whole(y), squeezed), wide, activation=HARD_SIGMOID))
        y = self.conv(y, outputs, activation=LINEAR)
        return self.join(Add, x, y) if self.shapes[x] == self.shapes[y] else y

    def classifier(self, x: str) -> Model:
        head = ClassHead(self.conv(x if self.shapes[x].width == 1 else self.whole(x), 1000, activation=LINEAR))
        return Model(tuple(self.nodes), Spec(self.size, self.size, 3, (), (head,)))


def vgg(deep_blocks: int) -> Model:
    net, x = _Builder(224), INPUT
    for outputs, count in ((64, 2), (128, 2), (256, deep_blocks), (512, deep_blocks), (512, deep_blocks)):
        for _ in range(count):
            x = net.conv(x, outputs, 3)
        x = net.pool(x, 2)
    return net.classifier(net.conv(net.whole(x, 4096), 4096))


def resnet(*counts: int, bottleneck: bool = True, strides_last: bool = False) -> Model:
    """TF-Slim's has the stride in the last block of a group, and PyTorch's in the first of the next."""
    net = _Builder(224)
    x = net.pool(net.conv(INPUT, 64, 7, 2))
    for group, count in enumerate(counts):
        width = 64 << group
        for block in range(count):
            stride = 1 + (block == count - 1 and group < 3 if strides_last else block == 0 and group > 0)
            if bottleneck:
                y = net.conv(net.conv(net.conv(x, width), width, 3, stride), 4 * width)
            else:
                y = net.conv(net.conv(x, width, 3, stride), width, 3)
            if net.shapes[x].channels != net.shapes[y].channels:
                x = net.conv(x, net.shapes[y].channels, 1, stride)
            x = net.join(Add, x if net.shapes[x] == net.shapes[y] else net.pool(x, 1), y)
    return net.classifier(x)


def mobilenet_v1(width: float, size: int) -> Model:
    net = _Builder(size)
    x = net.conv(INPUT, int(32 * width), 3, 2)
    for index, outputs in enumerate((64, 128, 128, 256, 256, *[512] * 6, 1024, 1024)):
        x = net.conv(net.conv(x, None, 3, 1 + (index in (1, 3, 5, 11))), int(outputs * width))
    return net.classifier(x)


def mobilenet_v2(width: float) -> Model:
    return _inverted_residuals([*_MOBILENET_V2, (6, 3, 160, 3, 2), (6, 3, 320, 1, 1)], width, RELU)


def efficientnet(lite: bool) -> Model:
    return _inverted_residuals([*_EFFICIENTNET, (6, 5, 192, 4, 2), (6, 3, 320, 1, 1)], 1, RELU if lite else HARD_SWISH)


def _inverted_residuals(groups: list[tuple[int, ...]], width: float, activation: Activation) -> Model:
    net = _Builder(224)
    x = net.conv(INPUT, 8 * round(4 * width), 3, 2, activation)
    for expansion, size, outputs, count, stride in groups:
        for block in range(count):
            inputs = net.shapes[x].channels
            squeezed, scaled = inputs // 4 * (activation == HARD_SWISH), 8 * round(outputs * width / 8)
            x = net.inverted(x, expansion * inputs, size, scaled, 1 if block else stride, activation, squeezed)
    return net.classifier(net.conv(x, int(1280 * width), activation=activation))


def mobilenet_v3_small() -> Model:
    net = _Builder(224)
    x = net.inverted(net.conv(INPUT, 16, 3, 2, HARD_SWISH), 16, 3, 16, 2, squeezed=8)
    x = net.inverted(net.inverted(x, 72, 3, 24, 2), 88, 3, 24, 1)
    for wide, outputs in ((96, 40), (240, 40), (240, 40), (120, 48), (144, 48), (288, 96), (576, 96), (576, 96)):
        x = net.inverted(x, wide, 5, outputs, 1 + (wide in (96, 288)), HARD_SWISH, wide // 4)
    return net.classifier(net.conv(net.whole(net.conv(x, 576, activation=HARD_SWISH)), 1024, activation=HARD_SWISH))


def googlenet() -> Model:
    """TF-Slim's Inception v1, whose third branch is 3x3."""
    net = _Builder(224)
    x = net.pool(net.conv(net.conv(net.pool(net.conv(INPUT, 64, 7, 2)), 64), 192, 3))
    modules = [
        *((64, 96, 128, 16, 32, 32), (128, 128, 192, 32, 96, 64), (192, 96, 208, 16, 48, 64)),
        *((160, 112, 224, 24, 64, 64), (128, 128, 256, 24, 64, 64), (112, 144, 288, 32, 64, 64)),
        *((256, 160, 320, 32, 128, 128), (256, 160, 320, 32, 128, 128), (384, 192, 384, 48, 128, 128)),
    ]
    for index, (plain, *middle, pooled) in enumerate(modules):
        branches = [net.conv(net.conv(x, middle[start]), middle[start + 1], 3) for start in (0, 2)]
        x = net.join(Concat, net.conv(x, plain), *branches, net.conv(net.pool(x, 3, 1), pooled))
        x = net.pool(x) if index in (1, 6) else x
    return net.classifier(x)
