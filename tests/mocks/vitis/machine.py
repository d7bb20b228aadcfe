"""TensorFlow's ops in numpy, for the mocks: it stands in for both TensorFlow and the DPU. Runs on Python 3.6.

A program is a list of steps, each {"name", "op", "inputs"} and the node's attributes. It shares nothing with the
product's simulator. A batch of no pictures gives every shape at no cost.
"""

import numpy as np


def run(program, values):
    """Add each step's output to `values`, which holds the constants and the input. Steps found there are skipped."""
    for step in program:
        if step["name"] not in values:
            values[step["name"]] = OPS[step["op"]](step, *(values[name] for name in step["inputs"]))
    return values


def to_grid(values, position, constant=False):
    """Constants round half away from zero, and activations round half up."""
    scaled = values * 2.0**position
    return np.clip(np.trunc(scaled + np.copysign(0.5, scaled)) if constant else np.floor(scaled + 0.5), -128, 127)


def _taps(step, source, size, fill):
    strides, pads, counts = step["strides"][1:3], [], []
    dilations = step.get("dilations", [1] * 4)[1:3]
    for length, kernel, stride, dilation in zip(source.shape[1:3], size, strides, dilations):  # noqa: B905
        span = (kernel - 1) * dilation + 1
        counts.append(-(-length // stride) if step["padding"] == "SAME" else (length - span) // stride + 1)
        total = max((counts[-1] - 1) * stride + span - length, 0)
        pads.append((total // 2, total - total // 2))
    padded = np.pad(source, [(0, 0), *pads, (0, 0)], constant_values=fill)
    for y, x in np.ndindex(*size):
        shifted = padded[:, y * dilations[0] :: strides[0], x * dilations[1] :: strides[1]]
        yield (y, x), shifted[:, : counts[0], : counts[1]]


def _conv(step, source, weight):
    if not len(source):
        _, tap = next(_taps(step, source, weight.shape[:2], 0))
        return np.zeros((*tap.shape[:3], weight.shape[3]))
    return sum(np.tensordot(tap, weight[cell], 1) for cell, tap in _taps(step, source, weight.shape[:2], 0))


def _transposed(step, size, weight, source):
    (rows, columns), (down, across) = source.shape[1:3], step["strides"][1:3]
    total = np.zeros((len(source), rows * down + len(weight), columns * across + weight.shape[1], size[3]))
    for y, x in np.ndindex(*weight.shape[:2]):
        total[:, y::down, x::across][:, :rows, :columns] += source @ weight[y, x].T
    spare = (rows - 1) * down + len(weight) - size[1], (columns - 1) * across + weight.shape[1] - size[2]
    top, left = (max(each, 0) // 2 if step["padding"] == "SAME" else 0 for each in spare)
    return total[:, top : top + size[1], left : left + size[2]]


def _depthwise(step, source, weight):
    taps = _taps(step, source.repeat(weight.shape[3], axis=3), weight.shape[:2], 0)
    return sum(tap * weight[cell].reshape(-1) for cell, tap in taps)


def _max_pool(step, source):
    result = -np.inf
    for _, tap in _taps(step, source, step["ksize"][1:3], -np.inf):
        result = np.maximum(result, tap)
    return result


def _resize(step, source, size):
    rows, columns = (np.arange(size[axis]) * source.shape[axis + 1] // size[axis] for axis in (0, 1))
    return source[:, rows][:, :, columns]


OPS = {
    "Add": lambda step, first, second: first + second,
    "AddV2": lambda step, first, second: first + second,
    "BiasAdd": lambda step, source, bias: source + bias,
    "ConcatV2": lambda step, *inputs: np.concatenate(inputs[:-1], int(inputs[-1])),
    "Conv2D": _conv,
    "Conv2DBackpropInput": _transposed,
    "DepthwiseConv2dNative": _depthwise,
    "FixNeuron": lambda step, source: to_grid(source, step["quantize_pos"]) * 2.0 ** -step["quantize_pos"],
    "Identity": lambda step, source: source,
    "LeakyRelu": lambda step, source: np.maximum(source, source * step["alpha"]),
    "MaxPool": _max_pool,
    "Mul": lambda step, first, second: first * second,
    "Pad": lambda step, source, pads: np.pad(source, pads),
    "Relu": lambda step, source: np.maximum(source, 0),
    "Relu6": lambda step, source: np.clip(source, 0, 6),
    "ResizeNearestNeighbor": _resize,
    "Sigmoid": lambda step, source: 0.5 + 0.5 * np.tanh(source / 2),
}
