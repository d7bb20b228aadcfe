"""The activation functions that a node may end with."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from edgekiln.runtime.arrays import Array, sigmoid


@dataclass(frozen=True)
class Activation:
    kind: str
    slope: float = 0.0  # of negative inputs, for `leaky`

    def __call__(self, values: Array) -> Array:
        if self.kind == "leaky":
            result: Array = np.maximum(values, values * self.slope)
            return result
        return _FUNCTIONS[self.kind](values)


LINEAR = Activation("linear")
RELU = Activation("relu")
RELU6 = Activation("relu6")
LEAKY = Activation("leaky", 0.1)
LOGISTIC = Activation("logistic")
TANH = Activation("tanh")
MISH = Activation("mish")
SWISH = Activation("swish")
HARD_SWISH = Activation("hard_swish")
HARD_SIGMOID = Activation("hard_sigmoid")


def _mish(values: Array) -> Array:
    # tanh(log(1 + e)) is n / (n + 2) with n = e(e + 2), which needs one transcendental function in place of three.
    grown = np.exp(np.minimum(values, 20))
    grown *= grown + 2
    result: Array = values * (grown / (grown + 2))
    return result


_FUNCTIONS: dict[str, Callable[[Array], Array]] = {
    "linear": lambda x: x,
    "relu": lambda x: np.maximum(x, 0),
    "relu6": lambda x: np.clip(x, 0, 6),
    "logistic": sigmoid,
    "tanh": np.tanh,
    "mish": _mish,
    "swish": lambda x: x * sigmoid(x),
    "hard_swish": lambda x: x * np.clip(x + 3, 0, 6) / 6,
    "hard_sigmoid": lambda x: np.clip(x + 3, 0, 6) / 6,
}
