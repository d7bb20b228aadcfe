"""Recognises an activation by the curve that its operators compute, since exporters write each in several ways."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import onnx_ir as ir

from edgekiln.model import activations
from edgekiln.model.activations import Activation
from edgekiln.runtime.arrays import Array, sigmoid
from edgekiln.sources.onnx.values import constant, dims, variables

_POINTS = np.concatenate([[-1, -1e4, -100, -30, 30, 100, 1e4], np.linspace(-12, 12, 97)])
_MOST_NODES = 10
_erf = np.vectorize(math.erf)
_GELU = _POINTS * (1 + _erf(_POINTS / math.sqrt(2))) / 2
_KNOWN = (
    *(activations.RELU, activations.RELU6, activations.LOGISTIC, activations.TANH, activations.SWISH),
    *(activations.MISH, activations.HARD_SWISH, activations.HARD_SIGMOID),
)


class Curve(NamedTuple):
    activation: Activation | None  # None for GELU, which is carried, but in one piece
    nodes: list[ir.Node]  # that compute it. Only the last one's output is read by others


def find_curve(first: ir.Node) -> Curve | None:
    """Return the longest chain from this node on that computes one of our activations of the node's input."""
    source, longest = variables(first)[0], None
    curves, nodes, waiting = {source: _POINTS}, list[ir.Node](), [first]
    while waiting and len(nodes) < _MOST_NODES:
        node = waiting.pop(0)
        if node in nodes or (curve := _evaluate(node, curves)) is None or dims(node.outputs[0]) != dims(source):
            continue
        curves[node.outputs[0]] = curve
        nodes.append(node)
        waiting += node.outputs[0].consumers()
        inner = [each.outputs[0] for each in nodes[:-1]]
        is_closed = not any(value.is_graph_output() or set(value.consumers()) - set(nodes) for value in inner)
        if is_closed and ((activation := _recognise(curve)) or np.allclose(curve, _GELU, atol=1e-3)):
            longest = Curve(activation, list(nodes))
    return longest


def _evaluate(node: ir.Node, curves: dict[ir.Value, Array]) -> Array | None:
    if node.op_type not in _OPERATORS:
        return None
    operands: list[Array | float | None] = []
    for value in node.inputs:
        if value in curves:
            operands.append(curves[value])
        elif (fixed := constant(value)) is not None and fixed.size and (fixed == fixed.flat[0]).all():
            operands.append(float(fixed.flat[0]))
        elif value is None:
            operands.append(None)
        else:
            return None
    with np.errstate(all="ignore"):
        return _OPERATORS[node.op_type](node.attributes.get_float, *operands)


def _recognise(curve: Array) -> Activation | None:
    slope = float(f"{-curve[0]:.7g}")  # the shortest decimal that a float32 stands for
    candidates = [*_KNOWN, Activation("leaky", slope)] if 0 < slope < 1 else _KNOWN
    return next((each for each in candidates if np.allclose(curve, each(_POINTS), rtol=2e-5, atol=2e-6)), None)


_OPERATORS: dict[str, Callable[..., Array]] = {
    "Add": lambda _, a, b: a + b,
    "Sub": lambda _, a, b: a - b,
    "Mul": lambda _, a, b: a * b,
    "Div": lambda _, a, b: np.divide(a, b),
    "Max": lambda _, *values: np.max(np.broadcast_arrays(*values), axis=0),
    "Min": lambda _, *values: np.min(np.broadcast_arrays(*values), axis=0),
    "Clip": lambda _, x, low=None, high=None: np.clip(x, -np.inf if low is None else low, high),
    "Relu": lambda _, x: np.maximum(x, 0),
    "LeakyRelu": lambda get, x: np.where(x < 0, x * get("alpha", 0.01), x),
    "PRelu": lambda _, x, slope: np.where(x < 0, x * slope, x),
    "Sigmoid": lambda _, x: sigmoid(x),
    "Tanh": lambda _, x: np.tanh(x),
    "Softplus": lambda _, x: np.logaddexp(x, 0),
    "HardSigmoid": lambda get, x: np.clip(x * get("alpha", 0.2) + get("beta", 0.5), 0, 1),
    "HardSwish": lambda _, x: activations.HARD_SWISH(x),
    "Mish": lambda _, x: activations.MISH(x),
    "Erf": lambda _, x: _erf(x),
    "Pow": lambda _, x, power: np.power(x, power),
    "Exp": lambda _, x: np.exp(x),
    "Log": lambda _, x: np.log(x),
}
