"""The operators that work on maps: convolutions, pools and resizing. The last two take one axis at a time."""

from collections.abc import Callable, Iterator
from functools import partial, reduce
from math import ceil, floor, prod
from typing import NamedTuple

import numpy as np

from edgekiln.formats.graphdef.carried.algebra import Tensor
from edgekiln.formats.graphdef.carried.call import Call, Operator, UnsupportedFormError
from edgekiln.model.nodes import Conv, Pads
from edgekiln.runtime.arrays import Array

_ROUNDINGS: dict[str, Callable[[Array], Array]] = {
    "round_prefer_floor": lambda places: np.ceil(places - 0.5),
    "round_prefer_ceil": lambda places: np.floor(places + 0.5),
    "floor": np.floor,
    "ceil": np.ceil,
}


class _Sweep(NamedTuple):
    """How a window moves along one axis."""

    axis: int
    length: int
    size: int
    stride: int
    dilation: int
    before: int
    after: int

    def cells(self, *, rounds_up: bool) -> Array:
        """Return the cells of each window, as windows x size. Those of the padding lie outside the axis."""
        room = self.length + self.before + self.after - (self.size - 1) * self.dilation - 1
        starts = np.arange((ceil if rounds_up else floor)(room / self.stride) + 1) * self.stride - self.before
        result: Array = starts[starts < self.length, None] + np.arange(self.size) * self.dilation
        return result


def _sweeps(call: Call, kernel: tuple[int, ...]) -> Iterator[_Sweep]:
    count, mode = len(kernel), call.attribute("auto_pad", "NOTSET")
    strides, dilations = (call.attribute(key, [1] * count) for key in ("strides", "dilations"))
    pads = call.attribute("pads", [0] * 2 * count)
    for index, (length, size) in enumerate(zip(call.source.shape[2:], kernel, strict=True)):
        stride, dilation, before, after = strides[index], dilations[index], pads[index], pads[index + count]
        if mode.startswith("SAME"):
            total = max((length - 1) // stride * stride + (size - 1) * dilation + 1 - length, 0)
            before = (total + (mode == "SAME_LOWER")) // 2
            after = total - before
        yield _Sweep(index + 2, length, size, stride, dilation, before, after)


def _conv(call: Call) -> Tensor:
    source, weight = call.source, call.constant(1).astype(np.float32)
    bias, sweeps = call.constant(2, np.zeros(len(weight))).astype(np.float32), list(_sweeps(call, weight.shape[2:]))
    if len(sweeps) == 1:
        sweeps.insert(0, _Sweep(2, 1, 1, 1, sweeps[0].dilation, 0, 0))
    if len(sweeps) > 2 or sweeps[0].dilation != sweeps[1].dilation:
        raise UnsupportedFormError("in three dimensions, or with two different dilations")
    down, across = sweeps
    conv = Conv(
        name="",
        inputs=(),
        weight=weight.reshape(*weight.shape[:2], down.size, across.size),
        bias=bias,
        groups=call.attribute("group", 1),
        stride=(down.stride, across.stride),
        dilation=down.dilation,
        pads=Pads(down.before, across.before, down.after, across.after),
    )
    maps = source.view(*source.shape[:2], down.length, across.length)
    results = [call.algebra.conv(conv, call.algebra.take(maps, [index], 0)) for index in range(maps.shape[0])]
    result = call.algebra.concat(results, 0)
    return result.view(*result.shape[:2], *result.shape[2 - weight.ndim :])


def _pool(call: Call) -> Tensor:
    result, algebra = call.source, call.algebra
    for sweep in _sweeps(call, call.attribute("kernel_shape")):
        cells = sweep.cells(rounds_up=call.attribute("ceil_mode", 0))
        inside = (cells >= 0) & (cells < sweep.length)
        if call.node.op_type == "MaxPool":  # in place of the padding, a window takes one of its own cells again
            least = np.where(inside, cells, sweep.length - 1).min(axis=1, keepdims=True)
            taps = [algebra.take(result, tap.tolist(), sweep.axis) for tap in np.where(inside, cells, least).T]
            result = reduce(partial(algebra.binary, "Max"), taps)
        else:
            counted = cells < sweep.length + sweep.after if call.attribute("count_include_pad") else inside
            covered = (cells == np.arange(sweep.length)[:, None, None]).any(axis=2)
            result = algebra.mix(result, covered / counted.sum(axis=1), sweep.axis)
    return result


def _global_pool(kind: str, call: Call) -> Tensor:
    count, channels, *sizes = call.source.shape
    pooled = call.algebra.reduce(kind, call.source.view(count, channels, prod(sizes)), [2])
    return pooled.view(count, channels, *[1] * len(sizes))


def _resize(call: Call) -> Tensor:
    result, mode = call.source, call.choice("mode", "nearest", "linear")
    call.choice("antialias", 0)
    call.choice("keep_aspect_ratio_policy", "stretch")
    for index, axis in enumerate(call.attribute("axes") or range(len(result.shape))):
        before = result.shape[axis]
        scale = call.constant(3)[index] / before if call.has(3) else call.constant(2)[index]
        after = int(call.constant(3)[index] if call.has(3) else before * scale)
        if after == before:
            continue
        places = _places(call, before, after, np.float32(scale))
        if mode == "nearest":
            nearest = _ROUNDINGS[call.choice("nearest_mode", *_ROUNDINGS)](places).clip(0, before - 1)
            result = call.algebra.take(result, nearest.astype(int).tolist(), axis)
        else:
            weights = np.maximum(1 - np.abs(places.clip(0, before - 1) - np.arange(before)[:, None]), 0)
            result = call.algebra.mix(result, weights, axis)
    return result


def _places(call: Call, before: int, after: int, scale: np.float32) -> Array:
    """Return where each output cell lies in the input. Float32 decides the ties as onnxruntime does."""
    cells = np.arange(after, dtype=np.float32)
    centred = (cells + 0.5) / scale - 0.5
    places: dict[str, Array] = {
        "half_pixel": centred,
        "pytorch_half_pixel": centred * (after > 1),
        "align_corners": cells * (before - 1) / max(after - 1, 1),
        "asymmetric": cells / scale,
    }
    return places[call.choice("coordinate_transformation_mode", *places)]


OPERATORS: dict[str, Operator] = {
    "Conv": _conv,
    "MaxPool": _pool,
    "AveragePool": _pool,
    "GlobalAveragePool": partial(_global_pool, "Mean"),
    "GlobalMaxPool": partial(_global_pool, "Max"),
    "Resize": _resize,
}
