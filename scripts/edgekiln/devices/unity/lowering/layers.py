"""Convolutions, products of matrices, pools and resizes."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from edgekiln.devices.unity.carried import Operator, Sizes, UnsupportedError
from edgekiln.devices.unity.lowering.algebra import binary
from edgekiln.devices.unity.lowering.moves import take, tile, transpose
from edgekiln.devices.unity.lowering.views import Held, Views
from edgekiln.devices.unity.rewriting import CHANNELS
from edgekiln.devices.unity.windows import WINDOWS, axis_weights
from edgekiln.model.nodes import Conv, Pads, Shape
from edgekiln.runtime.arrays import Array

_LARGEST_PRODUCT = 1 << 25  # values in one tensor: 128 MiB


def _window(views: Views, operator: Operator, value: Held, *_: Any) -> Held:
    weights = axis_weights(operator)
    result = views.writer.resample(views.view(value, value.shape), weights, operator.kind == "MaxPool")
    return Held(result, operator.output_shape(), operator.output_shape())


def _conv(views: Views, operator: Operator, value: Held, *_: Any) -> Held:
    """A convolution along one axis is one with a single column. Dilation becomes zeros, and two strides become one."""
    rank, wanted = len(value.shape) - 2, (*operator.output_shape(), 1)[:4]
    if rank > 2:
        raise UnsupportedError("Barracuda 1.0 has no Conv over three axes.")
    kernel, layout = operator.constant(1), (*value.shape, 1)[:4]
    kernel = kernel.reshape((*kernel.shape, 1)[:4])
    strides, dilations = (np.array([*operator.attribute(name, [1] * rank), 1][:2]) for name in ("strides", "dilations"))
    span = (np.array(kernel.shape[2:]) - 1) * dilations + 1
    weight = np.zeros((*kernel.shape[:2], *span), np.float32)
    weight[:, :, :: dilations[0], :: dilations[1]] = kernel
    needed = np.maximum((np.array(wanted[2:]) - 1) * strides + span - layout[2:], 0)
    stated = np.array([*operator.attribute("pads", [0, 0])[:rank], 0][:2])
    leading = {"SAME_UPPER": needed // 2, "SAME_LOWER": needed - needed // 2}.get(
        operator.attribute("auto_pad"), stated
    )
    step = int(strides[0]) if wanted[3] == 1 else math.gcd(*strides)
    conv = Conv(
        name="",
        inputs=(),
        weight=weight,
        bias=operator.constant(2, np.zeros(len(weight))),
        groups=operator.attribute("group", 1),
        stride=(step, step),
        pads=Pads(*leading.tolist(), *np.maximum(needed - leading, 0).tolist()),
    )
    made = (layout[0], *conv.shape(Shape(*layout[1:])))
    result = Held(views.writer.conv(conv, views.view(value, layout)), made, made)
    for axis in (2, 3):
        result = take(views, result, axis, np.arange(wanted[axis]) * strides[axis - 2] // step)
    return result


def _matmul(views: Views, first: Held | Array, second: Held | Array) -> Held:
    """Barracuda 1.0 multiplies only by constant matrices. Any other product is a broadcast Mul and a sum."""
    first = _with_shape(first, (1, *first.shape)) if len(first.shape) == 1 else first
    second = _with_shape(second, (*second.shape, 1)) if len(second.shape) == 1 else second
    (rows, depth), columns = first.shape[-2:], second.shape[-1]
    leading = np.broadcast_shapes(first.shape[:-2], second.shape[:-2])
    batch, shape = math.prod(leading), (*leading, rows, columns)
    if not isinstance(second, Held) and second.size == depth * columns:
        weight = second.reshape(depth, columns).T[:, :, None, None]
        conv = Conv(name="", inputs=(), weight=weight, bias=np.zeros(columns))
        product = views.writer.conv(conv, views.view(first, (batch * rows, depth, 1, 1)))
        return Held(product, (batch * rows, columns, 1, 1), shape)
    if (count := batch * rows * depth * columns) > _LARGEST_PRODUCT:
        raise UnsupportedError(
            f"Barracuda 1.0 has no product of two computed matrices. Written out, this one has {count:,} values, and "
            f"the limit is {_LARGEST_PRODUCT:,}, which a smaller input would meet."
        )
    left = views.view(_broadcast(views, _flipped(views, first), leading), (batch, depth, rows, 1))
    right = views.view(_broadcast(views, second, leading), (batch, depth, 1, columns))
    total = views.writer.op("ReduceSum", views.writer.op("Mul", left, right), axes=[CHANNELS])
    return Held(total, (batch, 1, rows, columns), shape)


def _gemm(views: Views, operator: Operator, first: Held, second: Held | Array, bias: Any = None) -> Held:
    left, right = (
        _flipped(views, each) if operator.attribute(name, 0) else each
        for each, name in ((first, "transA"), (second, "transB"))
    )
    result = binary(views, "Mul", _matmul(views, left, right), operator.attribute("alpha", 1.0))
    return (
        result if bias is None else binary(views, "Add", result, operator.constant(2) * operator.attribute("beta", 1))
    )


def _with_shape(value: Held | Array, shape: Sizes) -> Held | Array:
    return value.reshaped(*shape) if isinstance(value, Held) else value.reshape(shape)


def _flipped(views: Views, value: Held | Array) -> Held | Array:
    *leading, rows, columns = range(len(value.shape))
    return transpose(views, value, [*leading, columns, rows]) if isinstance(value, Held) else value.swapaxes(-1, -2)


def _broadcast(views: Views, value: Held | Array, leading: Sizes) -> Held | Array:
    shape = (*leading, *value.shape[-2:])
    return tile(views, value, shape) if isinstance(value, Held) else np.broadcast_to(value, shape)


LAYERS: dict[str, Callable[..., Held]] = {
    **dict.fromkeys(WINDOWS, _window),
    "Conv": _conv,
    "MatMul": lambda views, _, first, second: _matmul(views, first, second),
    "Gemm": _gemm,
}
