"""The operators that work value by value. Whole numbers are floats, so they are exact up to 16,777,216."""

from collections.abc import Callable
from functools import partial, reduce
from typing import Any

import numpy as np
from onnx import TensorProto, helper

from edgekiln.devices.unity.carried import Operator, UnsupportedError
from edgekiln.devices.unity.lowering.algebra import binary, is_positive, unary
from edgekiln.devices.unity.lowering.views import Held, Operand, Views

_NATIVE = ("Abs", "Ceil", "Exp", "Floor", "Log", "Neg", "Reciprocal", "Relu", "Sigmoid", "Sqrt", "Tanh")
_LARGEST = float(np.finfo(np.float32).max)
# Abramowitz and Stegun's formula 7.1.26, whose error is under 1.5e-7.
_ERF_STEP, _ERF_TERMS = 0.3275911, (1.061405429, -1.453152027, 1.421413741, -0.284496736, 0.254829592)


def _native(views: Views, operator: Operator, value: Held) -> Held:
    attributes = {each.name: operator.attribute(each.name) for each in operator.proto.attribute}
    return unary(views, operator.kind, value, **attributes)


def _chain(views: Views, kind: str, *operands: Operand) -> Held:
    """Combine operands in turn. A held one comes first, unless there are two, whose order may matter."""
    first, *others = operands if len(operands) == 2 else sorted(operands, key=lambda each: not isinstance(each, Held))
    result = reduce(partial(binary, views, kind), others, first)
    assert isinstance(result, Held)
    return result


def _not(views: Views, value: Held) -> Held:
    return binary(views, "Sub", 1, value)


def _sign(views: Views, value: Held) -> Held:
    return binary(views, "Sub", is_positive(views, value), is_positive(views, unary(views, "Neg", value)))


def _greater(views: Views, first: Operand, second: Operand) -> Held:
    return is_positive(views, binary(views, "Sub", first, second))


def _differ(views: Views, first: Operand, second: Operand) -> Held:
    return is_positive(views, unary(views, "Abs", binary(views, "Sub", first, second)))


def _clip(views: Views, operator: Operator, value: Held, *_: Any) -> Held:
    low, high = np.clip([operator.constant(1, -_LARGEST), operator.constant(2, _LARGEST)], -_LARGEST, _LARGEST)
    return unary(views, "Clip", value, min=float(low), max=float(high))


def _hard_sigmoid(views: Views, value: Held, slope: float, middle: float) -> Held:
    return unary(views, "Clip", binary(views, "Add", binary(views, "Mul", value, slope), middle), min=0.0, max=1.0)


def _softplus(views: Views, _: Operator, value: Held) -> Held:
    small = unary(views, "Exp", unary(views, "Neg", unary(views, "Abs", value)))
    return binary(views, "Add", unary(views, "Relu", value), unary(views, "Log", binary(views, "Add", small, 1)))


def _erf(views: Views, _: Operator, value: Held) -> Held:
    step = binary(views, "Div", 1, binary(views, "Add", binary(views, "Mul", unary(views, "Abs", value), _ERF_STEP), 1))
    series = binary(views, "Mul", step, _ERF_TERMS[0])
    for term in _ERF_TERMS[1:]:
        series = binary(views, "Mul", binary(views, "Add", series, term), step)
    bell = unary(views, "Exp", unary(views, "Neg", binary(views, "Mul", value, value)))
    return binary(views, "Mul", _sign(views, value), _not(views, binary(views, "Mul", series, bell)))


def _prelu(views: Views, _: Operator, value: Held, slope: Operand) -> Held:
    negative = binary(views, "Mul", binary(views, "Min", value, 0), slope)
    return binary(views, "Add", unary(views, "Relu", value), negative)


def _pow(views: Views, operator: Operator, base: Operand, exponent: Operand) -> Held:
    """A shader's pow gives NaN for a negative base, so small whole powers are products."""
    if operator.is_constant(1) and operator.constant(1).size == 1 and operator.constant(1).item() in range(1, 9):
        return _chain(views, "Mul", *[base] * int(operator.constant(1).item()))
    return binary(views, "Pow", base, exponent)


def _truncated(views: Views, value: Held) -> Held:
    return binary(views, "Mul", _sign(views, value), unary(views, "Floor", unary(views, "Abs", value)))


def _cast(views: Views, operator: Operator, value: Held) -> Held:
    wanted = operator.attribute("to")
    if wanted == TensorProto.BOOL:
        return _differ(views, value, 0)
    is_cut = helper.tensor_dtype_to_np_dtype(wanted).kind != "f" and not operator.is_integer(0)
    return _truncated(views, value) if is_cut else value


def _div(views: Views, operator: Operator, first: Operand, second: Operand) -> Held:
    if not operator.is_integer(0):
        return binary(views, "Div", first, second)
    if not isinstance(first, Held):
        raise UnsupportedError("Barracuda has no division of whole numbers.")
    # Half a unit more keeps a quotient that is whole from being rounded to just under it.
    nudged = binary(views, "Add", first, binary(views, "Mul", _sign(views, first), 0.5))
    return _truncated(views, binary(views, "Div", nudged, second))


def _mod(views: Views, operator: Operator, first: Held, second: Operand) -> Held:
    if operator.attribute("fmod", 0):
        quotient = _div(views, operator, first, second)
        quotient = quotient if operator.is_integer(0) else _truncated(views, quotient)
    else:
        nudged = binary(views, "Add", first, 0.5 * np.sign(operator.constant(1)))
        quotient = unary(views, "Floor", binary(views, "Div", nudged, second))
    return binary(views, "Sub", first, binary(views, "Mul", quotient, second))


def _where(views: Views, _: Operator, condition: Operand, *choices: Operand) -> Held:
    """Each choice is multiplied by 0 or 1, so an infinite constant becomes the largest float."""
    finite = [each if isinstance(each, Held) else np.clip(each, -_LARGEST, _LARGEST) for each in choices]
    opposite = _not(views, condition) if isinstance(condition, Held) else np.logical_not(condition)
    parts = [
        binary(views, "Mul", mask, each) if isinstance(mask, Held) or isinstance(each, Held) else mask * each
        for mask, each in zip((condition, opposite), finite, strict=True)
    ]
    return binary(views, "Add", *parts)


def _plain(kind: str) -> Callable[..., Held]:
    return lambda views, _, *operands: _chain(views, kind, *operands)


ELEMENTWISE: dict[str, Callable[..., Held]] = {
    **dict.fromkeys((*_NATIVE, "Elu", "LeakyRelu", "Selu"), _native),
    **{kind: _plain(kind) for kind in ("Add", "Sub", "Mul", "Min", "Max")},
    "Sum": _plain("Add"),
    "And": _plain("Min"),
    "Or": _plain("Max"),
    "Mean": lambda views, _, *each: binary(views, "Div", _chain(views, "Add", *each), len(each)),
    "Div": _div,
    "Mod": _mod,
    "Pow": _pow,
    "Clip": _clip,
    "Cast": _cast,
    "Where": _where,
    "Erf": _erf,
    "PRelu": _prelu,
    "Softplus": _softplus,
    "Softsign": lambda views, _, x: binary(views, "Div", x, binary(views, "Add", unary(views, "Abs", x), 1)),
    "HardSigmoid": lambda views, op, x: _hard_sigmoid(views, x, op.attribute("alpha", 0.2), op.attribute("beta", 0.5)),
    "HardSwish": lambda views, _, x: binary(views, "Mul", x, _hard_sigmoid(views, x, 1 / 6, 0.5)),
    "Sign": lambda views, _, x: _sign(views, x),
    "Not": lambda views, _, x: _not(views, x),
    "Xor": lambda views, _, a, b: _differ(views, a, b),
    "Equal": lambda views, _, a, b: _not(views, _differ(views, a, b)),
    "Greater": lambda views, _, a, b: _greater(views, a, b),
    "Less": lambda views, _, a, b: _greater(views, b, a),
    "GreaterOrEqual": lambda views, _, a, b: _not(views, _greater(views, b, a)),
    "LessOrEqual": lambda views, _, a, b: _not(views, _greater(views, a, b)),
}
