"""Random valid Darknet networks, drawn from every kind of layer. A seed gives the same cfg for ever."""

import random

import numpy as np

from edgekiln.model.reference import run_model
from edgekiln.runtime.tasks.pictures import to_float
from tests.support.networks import model_from_text

PLAIN_ACTIVATIONS = ["linear", "leaky", "relu", "relu6", "relie", "logistic", "tanh"]
ACTIVATIONS = [*PLAIN_ACTIVATIONS, "mish", "swish"]


def random_case(seed, folder):
    """A model with seeded weights, pixels for it, and the outputs of the numpy reference."""
    model = model_from_text(random_cfg(seed), folder, seed)
    pixels = np.random.default_rng(seed).integers(0, 256, (model.spec.height, model.spec.width, model.spec.channels))
    pixels = pixels.astype(np.uint8)
    return model, pixels, run_model(model, to_float(pixels)[0])


def random_cfg(seed):
    net = _Network(random.Random(seed))
    for _ in range(net.pick([1, 1, 2])):
        for _ in range(net.random.randint(3, 7)):
            net.pick(net.KINDS)(net)
        net.head()
    return net.text


class _Network:
    """Each layer reads the one before, so all of them reach a head. A layer that does not fit adds nothing."""

    def __init__(self, source):
        self.random, self.pick = source, source.choice
        channels, height, width = self.pick([1, 3, 3]), *(self.pick([12, 13, 16, 18, 23, 24]) for _ in range(2))
        self.text = f"[net]\nwidth={width}\nheight={height}\nchannels={channels}\n"
        self.shapes = []
        self.classes = source.randint(1, 3)
        self.add("convolutional", (self.pick([4, 8, 12]), height, width), size=3, pad=1, activation="linear")

    @property
    def shape(self):
        return self.shapes[-1]

    def add(self, kind, shape, **options):
        if kind == "convolutional":
            options["filters"] = shape[0]
        if min(shape) >= 1 and shape[0] <= 72 and max(shape[1:]) <= 48:
            self.text += f"\n[{kind}]\n" + "".join(f"{key.rstrip('_')}={value}\n" for key, value in options.items())
            self.shapes.append(shape)

    def slide(self, kind, channels, span, padding, **options):
        down = self.pick([1, 1, 1, 2, 2, 3])
        across = self.pick([1, 2]) if self.random.random() < 0.15 else down
        blur = int(2 * (span // 2) == padding == span - 1 and self.random.random() < 0.15)
        rows, columns = (
            (side + padding - span) // step + 1 for side, step in zip(self.shape[1:], (down, across), strict=True)
        )
        self.add(kind, (channels, rows, columns), stride_y=down, stride_x=across, antialiasing=blur, **options)

    def same_size(self):
        return [index for index, shape in enumerate(self.shapes) if shape and shape[1:] == self.shape[1:]]

    def convolutional(self):
        channels, size = self.shape[0], self.pick([1, 2, 3, 3, 4, 5])
        groups = self.pick([1, channels, self.pick([count for count in range(1, 5) if channels % count == 0])])
        dilation = self.pick([1, 1, 2]) if size == 3 else 1
        padding = 1 if dilation > 1 else self.pick([0, size // 2, size // 2])
        filters = groups * self.pick([4, 6, 8] if groups == 1 else [1, 2])
        self.slide(
            "convolutional", filters, (size - 1) * dilation + 1, 2 * padding * dilation,
            size=size, padding_=padding, groups=groups, dilation=dilation,
            batch_normalize=self.pick([0, 1]), activation=self.pick(ACTIVATIONS),
        )  # fmt: skip

    def maxpool(self):
        size = self.pick([2, 3, 4, 5])
        padding = self.pick([size - 1, self.random.randint(0, 2 * size - 2)])
        self.slide("maxpool", self.shape[0], size, padding, size=size, padding_=padding)

    def local_avgpool(self):
        channels, height, width = self.shape
        self.add("local_avgpool", (channels, height // 2, width // 2), size=2, stride=2, padding=0)

    def upsample(self):
        (channels, height, width), stride = self.shape, self.pick([2, 2, 3])
        self.add("upsample", (channels, height * stride, width * stride), stride=stride, scale=self.pick([1, 1, 0.5]))

    def reorg(self):
        (channels, height, width), kind, stride = (
            self.shape,
            self.pick(["reorg", "reorg", "reorg3d"]),
            self.pick([2, 2, 3]),
        )
        if height % stride == width % stride == 0:
            if channels % stride**2:
                channels = stride**2 if stride == 3 else 8
                self.add("convolutional", (channels, height, width), activation="leaky")
            self.add(kind, (channels * stride**2, height // stride, width // stride), stride=stride)

    def route(self):
        sources = [len(self.shapes) - 1, *self.random.choices(self.same_size(), k=self.pick([0, 1, 2]))]
        channels = [self.shapes[index][0] for index in sources]
        groups = self.pick([1, 2]) if all(count % 2 == 0 for count in channels) else 1
        self.add(
            "route", (sum(channels) // groups, *self.shape[1:]),
            layers=",".join(map(str, sources)), groups=groups, group_id=self.random.randrange(groups),
        )  # fmt: skip

    def shortcut(self):
        weighted = self.pick([{}, {}, {"weights_type": "per_channel", "weights_normalization": "softmax"}])
        self.add(
            "shortcut", self.shape, from_=self.pick(self.same_size()), activation=self.pick(ACTIVATIONS), **weighted
        )

    def scale_channels(self):
        shape, source, by_cell = self.shape, len(self.shapes) - 1, self.pick([0, 1])
        if by_cell:
            self.add("convolutional", (1, *shape[1:]), activation="logistic")
        else:
            self.add("avgpool", (shape[0], 1, 1))
        self.add("scale_channels", shape, from_=source, scale_wh=by_cell, activation=self.pick(PLAIN_ACTIVATIONS))

    def sam(self):
        self.add("convolutional", self.shape, activation="logistic")
        self.add("sam", self.shape, from_=-2)

    def elementwise(self):
        kind = self.pick(["batchnorm", "activation", "dropout"])
        self.add(kind, self.shape, **({"activation": self.pick(PLAIN_ACTIVATIONS)} if kind == "activation" else {}))

    def head(self):
        shape, kind = self.shape, self.pick(["yolo", "Gaussian_yolo", "region"])
        fields = self.classes + (9 if kind == "Gaussian_yolo" else 5)
        self.add("convolutional", (2 * fields, *shape[1:]), activation="linear")
        self.add(kind, shape, classes=self.classes, num=2, anchors="2,3,5,4")
        self.shapes[-1] = None
        self.add("route", shape, layers=-3)

    KINDS = (
        *[convolutional] * 4,
        maxpool,
        maxpool,
        local_avgpool,
        upsample,
        reorg,
        route,
        shortcut,
        scale_channels,
        sam,
        elementwise,
    )
