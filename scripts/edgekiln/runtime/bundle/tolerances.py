"""How far a device's outputs may be from the known answer."""

from typing import NamedTuple


class Tolerance(NamedTuple):
    score: float
    edge: float  # as a fraction of the box's side, beyond one pixel
    outputs: float  # root-mean-square error, as a fraction of the output's spread


# fp32 allows for TF32. In INT8, a rounding that falls the other way grows, layer by layer, to half of quantization's
# own noise.
TOLERANCES = {
    "fp32": Tolerance(score=0.01, edge=0.01, outputs=0.01),
    "fp16": Tolerance(score=0.05, edge=0.03, outputs=0.05),
    "int8": Tolerance(score=0.25, edge=0.3, outputs=0.4),
}
# A decoded output keeps only a box's best class. Below this score, two classes may well be too close to call.
CLEAR_CLASS = 0.75
