"""The operators that reduce or normalize along axes."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from edgekiln.devices.unity.carried import Operator
from edgekiln.devices.unity.lowering.algebra import binary, is_positive, reduce, unary
from edgekiln.devices.unity.lowering.views import Held, Views, with_size
from edgekiln.runtime.arrays import Array


def _axes(operator: Operator, value: Held) -> Sequence[int]:
    axes = list(operator.attribute("axes", operator.constant(1, ())))
    return axes if axes or operator.attribute("noop_with_empty_axes", 0) else range(len(value.shape))


def _reduce(views: Views, operator: Operator, value: Held, *_: Any) -> Held:
    return reduce(views, operator.kind.removeprefix("Reduce"), value, _axes(operator, value))


def _norm(views: Views, operator: Operator, value: Held, *_: Any) -> Held:
    terms = unary(views, "Abs", value) if operator.kind == "ReduceL1" else binary(views, "Mul", value, value)
    total = reduce(views, "Sum", terms, _axes(operator, value))
    return unary(views, "Sqrt", total) if operator.kind == "ReduceL2" else total


def _global_pool(views: Views, operator: Operator, value: Held) -> Held:
    return reduce(views, "Max" if operator.kind == "GlobalMaxPool" else "Mean", value, range(2, len(value.shape)))


def _softmax(views: Views, operator: Operator, value: Held) -> Held:
    """Barracuda 1.0's own Softmax takes all values of a map together."""
    axes = [operator.attribute("axis", -1)]
    shifted = binary(views, "Sub", value, reduce(views, "Max", value, axes))
    grown = unary(views, "Exp", shifted)
    total = reduce(views, "Sum", grown, axes)
    if operator.kind == "LogSoftmax":
        return binary(views, "Sub", shifted, unary(views, "Log", total))
    return binary(views, "Div", grown, total)


def _arg_max(views: Views, operator: Operator, value: Held) -> Held:
    """Give each cell that holds the peak its number, move the others out of range, and take the best number."""
    axis = operator.attribute("axis", 0) % len(value.shape)
    size, value = value.shape[axis], unary(views, "Neg", value) if operator.kind == "ArgMin" else value
    is_lower = is_positive(views, binary(views, "Sub", reduce(views, "Max", value, [axis]), value))
    takes_last = operator.attribute("select_last_index", 0)
    numbers = np.arange(size).reshape(with_size((1,) * len(value.shape), axis, size)) * (1 if takes_last else -1)
    best = reduce(views, "Max", binary(views, "Sub", numbers, binary(views, "Mul", is_lower, size)), [axis])
    return unary(views, "Abs", best)


def _by_channel(values: Array, value: Held) -> Array:
    return values.reshape(-1, *(1,) * (len(value.shape) - 2))


def _instance_norm(views: Views, operator: Operator, value: Held, *_: Any) -> Held:
    axes = range(2, len(value.shape))
    centred = binary(views, "Sub", value, reduce(views, "Mean", value, axes))
    variance = reduce(views, "Mean", binary(views, "Mul", centred, centred), axes)
    deviation = unary(views, "Sqrt", binary(views, "Add", variance, operator.attribute("epsilon", 1e-5)))
    gain = binary(views, "Div", _by_channel(operator.constant(1), value), deviation)
    return binary(views, "Add", binary(views, "Mul", centred, gain), _by_channel(operator.constant(2), value))


def _batch_norm(views: Views, operator: Operator, value: Held, *_: Any) -> Held:
    scale, shift, mean, variance = (_by_channel(operator.constant(index), value) for index in range(1, 5))
    gain = scale / np.sqrt(variance + operator.attribute("epsilon", 1e-5))
    return binary(views, "Add", binary(views, "Mul", value, gain), shift - mean * gain)


REDUCTIONS: dict[str, Callable[..., Held]] = {
    **dict.fromkeys(("ReduceSum", "ReduceMean", "ReduceMax", "ReduceMin", "ReduceProd"), _reduce),
    **dict.fromkeys(("ReduceL1", "ReduceL2", "ReduceSumSquare"), _norm),
    **dict.fromkeys(("GlobalAveragePool", "GlobalMaxPool"), _global_pool),
    **dict.fromkeys(("Softmax", "LogSoftmax"), _softmax),
    **dict.fromkeys(("ArgMax", "ArgMin"), _arg_max),
    "InstanceNormalization": _instance_norm,
    "BatchNormalization": _batch_norm,
}
