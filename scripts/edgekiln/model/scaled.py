"""A model in symmetric INT8 with free scales, as TensorRT runs it: a value is int8 times a step."""

from dataclasses import dataclass

from edgekiln.model.graph import Model
from edgekiln.runtime.arrays import Array


@dataclass(frozen=True, eq=False)
class ScaledModel:
    """The weights of `model` lie on their grids already. Its biases stay float."""

    model: Model
    steps: dict[str, float]  # of each tensor that is rounded
    weight_steps: dict[str, Array]  # for each convolution, one step an output channel
