"""Small models with the layers of classifiers, heatmap models and newer detectors."""

from dataclasses import replace

import numpy as np

from edgekiln.model.activations import HARD_SIGMOID, LEAKY, LOGISTIC, RELU, SWISH, TANH
from edgekiln.model.nodes import AvgPool, Concat, ConvTranspose, GlobalAvgPool, MaxPool, Mul, Pads, Slice
from edgekiln.model.passes.edit import mixer
from edgekiln.runtime.tasks.classification import ClassHead
from tests.support.foreign_models import conv, maps_model, model_of, weights

STEM = {"inputs": ("stem",)}


def transposed(name, size, stride=(2, 2), groups=1, **options):
    weight, bias = weights(4, 3, *size) / 2, weights(3 * groups) / 4
    return ConvTranspose(name=name, weight=weight, bias=bias, groups=groups, stride=stride, **options, **STEM)


def deconvolutions():
    return maps_model(
        transposed("doubled", (2, 2), activation=RELU),
        transposed("overlapping", (4, 4), pads=Pads(1, 1, 1, 1), activation=LEAKY),
        transposed("extended", (3, 3), pads=Pads(1, 1, 0, 0)),
        transposed("late", (5, 4), pads=Pads(0, 0, 3, 2)),
        transposed("whole", (3, 4), groups=2),
        transposed("gaps", (1, 2), stride=(2, 3), pads=Pads(0, 0, -1, -1)),
        transposed("plain", (3, 3), stride=(1, 1), pads=Pads(1, 0, 1, 0)),
    )


def averages():
    """The last five nodes are YOLOv9's ADown."""
    return maps_model(
        AvgPool(name="halved", size=2, stride=(2, 2), **STEM),
        AvgPool(name="counted", size=3, pads=Pads(1, 1, 1, 1), counts_pads=True, **STEM),
        AvgPool(name="blurred", size=2, **STEM),
        Slice(name="left", inputs=("blurred",), start=0, stop=2),
        Slice(name="right", inputs=("blurred",), start=2, stop=4),
        conv("strided", "left", 2, 3, size=3, stride=(2, 2)),
        MaxPool(name="pooled", inputs=("right",), size=3, stride=(2, 2), pads=Pads(1, 1, 1, 1)),
    )


def products():
    return maps_model(
        GlobalAvgPool(name="mean", **STEM),
        conv("gate", "mean", 4, 4, HARD_SIGMOID),
        Mul(name="excited", inputs=("stem", "gate")),
        Mul(name="squared", inputs=("stem", "stem"), activation=LEAKY),
        conv("ramp", "stem", 4, 4, HARD_SIGMOID),
        Concat(name="joined", inputs=("ramp", "stem")),
    )


def sigmoids():
    return maps_model(
        conv("mask", "stem", 4, 1, LOGISTIC),
        Mul(name="masked", inputs=("stem", "mask")),
        transposed("heatmap", (2, 2), activation=LOGISTIC),
        conv("picture", "stem", 4, 3, TANH),
    )


def shuffles():
    """Three blocks of ShuffleNetV2, as the importer gives them, and a depthwise layer after the last."""
    nodes, source = [conv("wide", "stem", 4, 16, RELU)], "wide"
    shuffle = np.eye(16)[np.arange(16).reshape(2, 8).T.ravel()]
    for block in "abc":
        nodes += [
            mixer(f"{block}_kept", source, shuffle[:8], 0),
            conv(f"{block}_new", source, 16, 8, RELU, size=3),
            Concat(name=block, inputs=(f"{block}_kept", f"{block}_new")),
        ]
        source = block
    depthwise = conv("depthwise", "shuffled", 1, 16, size=3, groups=16)
    return maps_model(*nodes, mixer("shuffled", source, shuffle, 0), depthwise, conv("last", "depthwise", 16, 4))


def classifier(width=70, height=38):
    nodes = [conv("wide", "stem", 4, 16, SWISH), GlobalAvgPool(name="mean", inputs=("wide",))]
    model = model_of([*nodes, conv("logits", "mean", 16, 3)], [ClassHead("logits")], "abc")
    return replace(model, spec=model.spec._replace(width=width, height=height))


EXACT = (deconvolutions, averages, products, shuffles, classifier)
CASES = (*EXACT, sigmoids)
