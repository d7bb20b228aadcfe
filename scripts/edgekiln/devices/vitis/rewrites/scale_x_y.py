"""Approximates scale_x_y, which Vitis AI Library ignores, by a gain on the logits of x and y.

Darknet puts a centre at s * sigmoid(t) - (s - 1) / 2 of its cell. The library will compute sigmoid(gain * t).
"""

from dataclasses import replace

import numpy as np

from edgekiln.model.graph import Model
from edgekiln.model.nodes import Conv
from edgekiln.model.passes.edit import substitute
from edgekiln.runtime.arrays import sigmoid
from edgekiln.runtime.tasks.detection.anchor import anchor_heads


def fold_scale_x_y(model: Model) -> Model:
    """Each head with a scale must be a [yolo] head, and a linear convolution of its own."""
    for head in anchor_heads(model.spec):
        if head.scale_x_y != 1:
            conv = model.by_name[head.output]
            assert isinstance(conv, Conv)
            gains = np.ones(len(conv.bias), np.float32)
            gains.reshape(len(head.anchors), -1)[:, :2] = best_gain(head.scale_x_y)
            scaled = replace(conv, weight=conv.weight * gains[:, None, None, None], bias=conv.bias * gains)
            heads = tuple(each._replace(scale_x_y=1.0) if each is head else each for each in anchor_heads(model.spec))
            model = replace(substitute(model, {conv.name: [scaled]}), spec=model.spec._replace(heads=heads))
    return model


def best_gain(scale: float) -> float:
    """The gain of least squared error for centres spread evenly over the cell, as those that it was trained on are."""
    reach = 0.5 / max(abs(scale), 1)
    squashed = 0.5 + reach * np.linspace(-1, 1, 401)[1::2]
    logits, offsets = np.log(squashed / (1 - squashed)), scale * (squashed - 0.5) + 0.5
    gains = scale * np.linspace(0.5, 1.5, 1001)
    return float(gains[((sigmoid(gains[:, None] * logits) - offsets) ** 2).sum(axis=1).argmin()])
