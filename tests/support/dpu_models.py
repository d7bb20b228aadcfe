"""Small cfgs for the DPU's rewrites and limits, and the DPUs to try them on."""

import numpy as np

from edgekiln.devices.vitis.dpu import Dpu
from edgekiln.model.reference import run_model
from edgekiln.runtime.arrays import sigmoid

STOCK = Dpu.from_fingerprint(0x101000016010407)
DEPTHWISE_LEAKY = Dpu.from_fingerprint(0x101000036010407)
NO_LEAKY = Dpu.from_fingerprint(0x101000006010407)
B512 = Dpu.from_fingerprint(0x101000016010200)
ISA0 = Dpu.from_fingerprint(0x1000020F6014407)
ISA0_MIN = Dpu.from_fingerprint(0x100002022010107)  # no leaky, and no depthwise engine


def section(kind, **options):
    return "\n".join([f"[{kind}]", *(f"{key}={value}" for key, value in options.items())]) + "\n"


def conv(filters=8, size=3, activation="leaky", **options):
    return section("convolutional", filters=filters, size=size, activation=activation, **{"pad": 1} | options)


def yolo(**options):
    return section("yolo", **{"classes": 1, "num": 1, "anchors": "4,6"} | options)


HEAD = conv(6, 1, "linear") + yolo()


def cfg(*layers, head=HEAD, size=12):
    return section("net", width=size, height=size, channels=3) + "".join(layers) + head


def assert_same_heads(rewritten, original):
    image = np.random.default_rng(0).random(original.shapes["input"], np.float32)
    pairs = zip(rewritten.spec.heads, run_model(rewritten, image), run_model(original, image), strict=True)
    for head, found, expected in pairs:
        assert found.shape == expected.shape and expected.std() > 1e-3
        tolerance = 2e-5 * max(1, abs(expected).max())
        np.testing.assert_allclose(sigmoid(found) if head.logistic else found, expected, atol=tolerance, rtol=0)
