"""The operators that compute: elementwise ones, reductions, normalizations and matrix products."""

from collections.abc import Callable, Sequence
from functools import partial, reduce
from math import pi, prod, sqrt

import numpy as np
from onnx import TensorProto

from edgekiln.formats.graphdef.carried.algebra import Algebra, Tensor, Value, with_length
from edgekiln.formats.graphdef.carried.call import Call, Operator, UnsupportedFormError

_LARGEST_PRODUCT = 4  # the highest power that is written as multiplications
_STEEP = 1e30  # turns any gap below a maximum into more than 1


def _function(call: Call) -> Tensor:
    return call.algebra.apply(call.node.op_type, call.source)


def _chain(kind: str, call: Call) -> Value:
    return reduce(lambda first, second: call.algebra.binary(kind, first, second), call.values)


def _divide(call: Call) -> Tensor:
    divisor = call.value(1)
    if isinstance(divisor, Tensor):
        return call.algebra.multiply(call.value(0), call.algebra.apply("Reciprocal", divisor))
    if divisor.dtype.kind != "f":
        raise UnsupportedFormError("of integers")
    return call.algebra.multiply(call.value(0), 1 / divisor.astype(np.float64))


def _power(call: Call) -> Tensor:
    algebra, source, exponents = call.algebra, call.source, np.unique(call.constant(1))
    if exponents.size > 1:
        raise UnsupportedFormError("with several exponents")
    exponent = float(exponents[0])
    if kind := {0.5: "Sqrt", -0.5: "Rsqrt", -1.0: "Reciprocal"}.get(exponent):
        return algebra.apply(kind, source)
    if not exponent.is_integer():
        return algebra.apply("Exp", algebra.multiply(algebra.apply("Log", source), exponent))
    if not 1 <= exponent <= _LARGEST_PRODUCT:
        raise UnsupportedFormError(f"with the exponent {exponent:g}")
    return algebra.multiply(*[source] * int(exponent)) if exponent > 1 else source


def _cast(call: Call) -> Tensor:
    """ArgMax's whole numbers are held in float32 too."""
    if (kind := call.attribute("to")) not in (TensorProto.FLOAT, TensorProto.DOUBLE):
        raise UnsupportedFormError(f"to {TensorProto.DataType.Name(kind).lower()}")
    return call.source


def _clip(call: Call) -> Tensor:
    result = call.algebra.binary("Max", call.source, call.value(1)) if call.has(1) else call.source
    return call.algebra.binary("Min", result, call.value(2)) if call.has(2) else result


def _rectify(call: Call, below: Callable[[Tensor], Tensor]) -> Tensor:
    """Keep positive values, and hand the others to `below`."""
    algebra = call.algebra
    return algebra.add(algebra.apply("Relu", call.source), below(algebra.binary("Min", call.source, 0)))


def _leaky(call: Call) -> Tensor:
    slope = call.value(1) if call.has(1) else call.attribute("alpha", 0.01)
    return _rectify(call, lambda negative: call.algebra.multiply(negative, slope))


def _elu(call: Call) -> Tensor:
    algebra, alpha = call.algebra, call.attribute("alpha", 1.0)
    return _rectify(call, lambda negative: algebra.multiply(algebra.subtract(algebra.apply("Exp", negative), 1), alpha))


def _hard_sigmoid(call: Call, slope: float = 0.2) -> Tensor:
    ramp = call.algebra.multiply(call.source, call.attribute("alpha", slope))
    return call.algebra.clip(call.algebra.add(ramp, call.attribute("beta", 0.5)), 0, 1)


def _mish(call: Call) -> Tensor:
    return call.algebra.multiply(call.source, call.algebra.apply("Tanh", call.algebra.apply("Softplus", call.source)))


def _gelu(call: Call) -> Tensor:
    algebra, source = call.algebra, call.source
    if call.choice("approximate", "none", "tanh") == "none":
        gate = algebra.apply("Erf", algebra.multiply(source, sqrt(0.5)))
    else:
        cubic = algebra.add(source, algebra.multiply(source, source, source, 0.044715))
        gate = algebra.apply("Tanh", algebra.multiply(cubic, sqrt(2 / pi)))
    return algebra.multiply(algebra.add(gate, 1), algebra.multiply(source, 0.5))


def _sum(algebra: Algebra, source: Tensor, axes: Sequence[int]) -> Tensor:
    return algebra.multiply(algebra.reduce("Mean", source, axes), prod(source.shape[axis] for axis in axes))


def _least(algebra: Algebra, source: Tensor, axes: Sequence[int]) -> Tensor:
    return algebra.subtract(0, algebra.reduce("Max", algebra.subtract(0, source), axes))


def _norm(algebra: Algebra, source: Tensor, axes: Sequence[int]) -> Tensor:
    return algebra.apply("Sqrt", _sum(algebra, algebra.multiply(source, source), axes))


def _first_largest(algebra: Algebra, source: Tensor, axes: Sequence[int]) -> Tensor:
    """Mark the largest values with 1, and find the mark that is furthest from the end."""
    (axis,) = axes
    gaps = algebra.subtract(source, algebra.reduce("Max", source, axes))
    marks = algebra.apply("Relu", algebra.add(algebra.multiply(gaps, _STEEP), 1))
    length = source.shape[axis]
    to_the_end = np.arange(length, 0, -1).reshape(with_length((1,) * len(source.shape), axis, length))
    return algebra.subtract(length, algebra.reduce("Max", algebra.multiply(marks, to_the_end), axes))


def _reduction(function: Callable[[Algebra, Tensor, Sequence[int]], Tensor], call: Call) -> Tensor:
    source, rank = call.source, len(call.source.shape)
    call.choice("select_last_index", 0)
    given = [call.attribute("axis", 0)] if call.node.op_type == "ArgMax" else call.axes(1)
    axes = [axis % rank for axis in given or range(0 if call.attribute("noop_with_empty_axes") else rank)]
    result = function(call.algebra, source, axes)
    kept = (length for axis, length in enumerate(result.shape) if call.attribute("keepdims", 1) or axis not in axes)
    return result.view(*kept)


def _log_softmax(call: Call) -> Tensor:
    algebra, axes = call.algebra, [call.attribute("axis", -1)]
    shifted = algebra.subtract(call.source, algebra.reduce("Max", call.source, axes))
    return algebra.subtract(shifted, algebra.apply("Log", _sum(algebra, algebra.apply("Exp", shifted), axes)))


def _standardized(call: Call, rows: int) -> Tensor:
    """Give each of that many equal parts of the input a mean of 0 and a variance of 1."""
    algebra, source = call.algebra, call.source.view(rows, prod(call.source.shape) // rows, 1)
    centred = algebra.subtract(source, algebra.reduce("Mean", source, [1]))
    variance = algebra.reduce("Mean", algebra.multiply(centred, centred), [1])
    gain = algebra.apply("Rsqrt", algebra.add(variance, call.attribute("epsilon", 1e-5)))
    return algebra.multiply(centred, gain).view(*call.source.shape)


def _layer_norm(call: Call) -> Tensor:
    rows = prod(call.source.shape[: call.attribute("axis", -1)])
    scaled = call.algebra.multiply(_standardized(call, rows), call.value(1))
    return call.algebra.add(scaled, call.value(2)) if call.has(2) else scaled


def _by_channel(call: Call, source: Tensor, gain: np.typing.ArrayLike, bias: np.typing.ArrayLike) -> Tensor:
    """A gain or a bias may be given for each group of channels."""
    channels, ones = source.shape[1], (1,) * (len(source.shape) - 2)
    gain, bias = (np.repeat(each, channels // np.size(each)).reshape(channels, *ones) for each in (gain, bias))
    return call.algebra.add(call.algebra.multiply(source, gain), bias)


def _group_norm(call: Call) -> Tensor:
    count, channels = call.source.shape[:2]
    standardized = _standardized(call, count * call.attribute("num_groups", channels))
    return _by_channel(call, standardized, call.constant(1), call.constant(2))


def _batch_norm(call: Call) -> Tensor:
    call.choice("training_mode", 0)
    scale, bias, mean, variance = map(call.constant, range(1, 5))
    gain = scale / np.sqrt(variance + call.attribute("epsilon", 1e-5))
    return _by_channel(call, call.source, gain, bias - mean * gain)


def _gemm(call: Call) -> Tensor:
    def operand(index: int, key: str) -> Value:
        value = call.value(index)
        if not call.attribute(key):
            return value
        return call.algebra.transpose(value, (1, 0)) if isinstance(value, Tensor) else value.T

    def scaled(value: Value, key: str) -> Value:
        gain = call.attribute(key, 1.0)
        return value if gain == 1 else call.algebra.multiply(value, gain)

    product = call.algebra.as_tensor(scaled(call.algebra.matmul(operand(0, "transA"), operand(1, "transB")), "alpha"))
    return call.algebra.add(product, scaled(call.value(2), "beta")) if call.has(2) else product


OPERATORS: dict[str, Operator] = {
    **dict.fromkeys(("Relu", "Sigmoid", "Tanh", "Softplus", "Exp", "Log", "Sqrt", "Reciprocal"), _function),
    **dict.fromkeys(("Erf", "Sin", "Cos"), _function),
    **{kind: partial(_chain, kind) for kind in ("Add", "Sub", "Mul", "Max", "Min")},
    "Sum": partial(_chain, "Add"),
    "Div": _divide,
    "Pow": _power,
    "Neg": lambda call: call.algebra.subtract(0, call.source),
    "Abs": lambda call: call.algebra.absolute(call.source),
    "Cast": _cast,
    "Clip": _clip,
    "LeakyRelu": _leaky,
    "PRelu": _leaky,
    "Elu": _elu,
    "HardSigmoid": _hard_sigmoid,
    "HardSwish": lambda call: call.algebra.multiply(call.source, _hard_sigmoid(call, 1 / 6)),
    "Mish": _mish,
    "Gelu": _gelu,
    "Softmax": lambda call: call.algebra.softmax(call.source, call.attribute("axis", -1)),
    "LogSoftmax": _log_softmax,
    "ReduceMean": partial(_reduction, lambda algebra, source, axes: algebra.reduce("Mean", source, axes)),
    "ReduceMax": partial(_reduction, lambda algebra, source, axes: algebra.reduce("Max", source, axes)),
    "ReduceMin": partial(_reduction, _least),
    "ReduceSum": partial(_reduction, _sum),
    "ReduceL2": partial(_reduction, _norm),
    "ArgMax": partial(_reduction, _first_largest),
    "LayerNormalization": _layer_norm,
    "GroupNormalization": _group_norm,
    "InstanceNormalization": _group_norm,
    "BatchNormalization": _batch_norm,
    "MatMul": lambda call: call.algebra.matmul(call.value(0), call.value(1)),
    "Gemm": _gemm,
}
