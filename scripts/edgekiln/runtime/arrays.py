"""Array types, spelt so that the numpy of a 2019 Jetson image can import them, with sigmoid and softmax."""

from typing import TYPE_CHECKING, Any, Callable, List

import numpy as np

if TYPE_CHECKING:
    Array = np.ndarray[Any, Any]
else:
    Array = np.ndarray

# From prepared pixels (see `pictures.prepare`) to the outputs as real numbers, each without a batch axis. A head is
# channels x height x width.
Network = Callable[[Array], List[Array]]


def sigmoid(values: Array) -> Array:
    result: Array = 0.5 + 0.5 * np.tanh(0.5 * values)
    return result


def softmax(values: Array, axis: int) -> Array:
    powers = np.exp(values - values.max(axis=axis, keepdims=True))
    result: Array = powers / powers.sum(axis=axis, keepdims=True)
    return result
