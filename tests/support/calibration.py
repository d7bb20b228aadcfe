"""Pictures to calibrate on, and how close a quantized network comes to its float model."""

import numpy as np

from edgekiln.datasets.shapes import draw_scene
from edgekiln.model.reference import run_model
from edgekiln.runtime.arrays import sigmoid
from edgekiln.runtime.tasks.pictures import prepare, to_float

NARROW_FLOOR = 0.02  # a DPU head at position 5 holds no lower chance


def scenes(model, seed, count):
    return [prepare(draw_scene((seed, number))[0], model.spec) for number in range(count)]


def head_snr(network, model, pictures, floor=0):
    """In dB, against the numpy executor, of what a decoder reads: objectness, and the rest times that.

    Differences between chances below `floor` do not count.
    """
    signal = noise = 0
    for pixels in pictures:
        outputs = zip(network(pixels), run_model(model, to_float(pixels)[0]), model.spec.heads, strict=True)
        for *pair, head in outputs:
            found, expected = (sigmoid(each).reshape(len(head.anchors), -1, each[0].size) for each in pair)
            weights = expected[:, head.box_fields, None] * np.ones_like(expected)
            weights[:, head.box_fields] = 1
            signal += ((weights * expected) ** 2).sum()
            noise += ((weights * (np.maximum(found, floor) - np.maximum(expected, floor))) ** 2).sum()
    return 10 * np.log10(signal / noise)
