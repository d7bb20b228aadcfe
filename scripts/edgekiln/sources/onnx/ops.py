"""One function for each ONNX operator that our graph can say. Each returns None for a form that it cannot.

A learned layer takes any input. The others are lifted only where they read maps, so that attention stays in one piece.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
import onnx_ir as ir

from edgekiln.model import nodes
from edgekiln.model.activations import HARD_SIGMOID
from edgekiln.model.nodes import Pads, Shape
from edgekiln.runtime.arrays import Array
from edgekiln.sources.onnx.builder import Builder
from edgekiln.sources.onnx.values import constant, dims, map_shape, node_name, operand, variables


def is_learned(node: ir.Node) -> bool:
    """Return whether a node is a layer with weights. DFL's convolution, whose weights count from 0, is not."""
    if node.op_type not in ("Conv", "ConvTranspose", "Gemm", "MatMul") or (weight := operand(node, 1)) is None:
        return False
    if variables(node) != [node.inputs[0]] or not (map_shape(variables(node)[0]) and map_shape(node.outputs[0])):
        return False
    if node.op_type in ("Gemm", "MatMul"):
        return weight.ndim == len(dims(node.outputs[0]) or ()) == 2
    return not (weight.size == weight.shape[1] > 1 and np.array_equal(weight.ravel(), np.arange(weight.size)))


def _source(builder: Builder, node: ir.Node) -> str | None:
    """Return the map that a node reads, if that is its one input that depends on the picture."""
    first, *others = variables(node)
    return builder.maps[first] if not others and builder.is_map(first) else None


def _window(node: ir.Node, span: tuple[int, ...]) -> dict[str, Any]:
    """Return the stride, and the padding that gives the node's own output, whatever auto_pad and ceil_mode say."""
    get = node.attributes
    before, after = (np.array((dims(value) or ())[2:]) for value in (variables(node)[0], node.outputs[0]))
    stride, pads = get.get_ints("strides", (1, 1)), np.array(get.get_ints("pads", (0, 0, 0, 0)))
    needed = np.maximum((after - 1) * stride + span - before, 0)
    same = {"SAME_UPPER": needed // 2, "SAME_LOWER": needed - needed // 2}
    leading = same.get(get.get_string("auto_pad", "NOTSET"), pads[:2])
    return {"stride": tuple(stride), "pads": Pads(*leading.tolist(), *np.maximum(pads[2:], needed - leading).tolist())}


def _bias(node: ir.Node, channels: int) -> Array:
    bias = operand(node, 2)
    return np.broadcast_to(0 if bias is None else bias.ravel(), channels).astype(np.float32)


def _conv(builder: Builder, node: ir.Node) -> str | None:
    dilation, *others = set(node.attributes.get_ints("dilations", (1,)))
    if others or not is_learned(node):
        return None
    weight = np.array(operand(node, 1))
    window = _window(node, tuple((side - 1) * dilation + 1 for side in weight.shape[2:]))
    fields = {"weight": weight, "bias": _bias(node, len(weight)), "groups": node.attributes.get_int("group", 1)}
    return builder.add(
        nodes.Conv, node_name(node), builder.map_of(variables(node)[0]), dilation=dilation, **fields, **window
    )


def _conv_transpose(builder: Builder, node: ir.Node) -> str | None:
    get = node.attributes
    if not is_learned(node) or set(get.get_ints("dilations", (1,))) != {1} or "output_shape" in get:
        return None
    weight, stride, groups = np.array(operand(node, 1)), get.get_ints("strides", (1, 1)), get.get_int("group", 1)
    before, after = (np.array((dims(value) or ())[2:]) for value in (variables(node)[0], node.outputs[0]))
    cut = (before - 1) * stride + weight.shape[2:] - after
    same = {"SAME_UPPER": cut // 2, "SAME_LOWER": cut - cut // 2}
    leading = np.maximum(same.get(get.get_string("auto_pad", "NOTSET"), get.get_ints("pads", (0, 0))[:2]), 0)
    pads = Pads(*leading.tolist(), *(cut - leading).tolist())
    fields = {"weight": weight, "bias": _bias(node, weight.shape[1] * groups), "groups": groups, "pads": pads}
    source = builder.map_of(variables(node)[0])
    return builder.add(nodes.ConvTranspose, node_name(node), source, stride=tuple(stride), **fields)


def _fully_connected(builder: Builder, node: ir.Node) -> str | None:
    """A flattened map is read by a kernel of the map's own size."""
    if not is_learned(node) or node.attributes.get_int("transA"):
        return None
    get, value = node.attributes, variables(node)[0]
    weight = np.array(operand(node, 1)) * np.float32(get.get_float("alpha", 1.0))
    weight = weight if get.get_int("transB", 0) else weight.T
    selection = builder.selection_of(value)
    size = np.prod(builder.shapes[selection.source]) if selection else 0
    if selection and np.array_equal(np.sort(selection.indices, axis=None), np.arange(size)):
        source, weight = selection.source, weight[:, np.argsort(selection.indices, axis=None)]
    else:
        source = builder.map_of(value)
    bias = _bias(node, len(weight)) * np.float32(get.get_float("beta", 1.0))
    return builder.add(
        nodes.Conv, node_name(node), source, weight=weight.reshape(-1, *builder.shapes[source]), bias=bias
    )


def _pool(builder: Builder, node: ir.Node) -> str | None:
    source, span = _source(builder, node), tuple(node.attributes.get_ints("kernel_shape", ()))
    if not source or set(node.attributes.get_ints("dilations", (1,))) != {1} or node.outputs[1:]:
        return None
    window, is_mean = _window(node, span), node.op_type == "AveragePool"
    if is_mean and span == builder.shapes[source][1:] and not any(window["pads"]):
        return builder.add(nodes.GlobalAvgPool, node_name(node), source)
    if span[0] != span[1] or max(window["pads"]) >= span[0]:
        return None
    if not is_mean:
        return builder.add(nodes.MaxPool, node_name(node), source, size=span[0], **window)
    stated = node.attributes.get_ints("pads", (0, 0, 0, 0))
    counts_pads = bool(node.attributes.get_int("count_include_pad", 0))
    if counts_pads and node.attributes.get_int("ceil_mode") and window["pads"] != tuple(stated):
        if any(stated):  # the cells that ceil_mode adds never count, and the others do
            return None
        counts_pads = False
    return builder.add(nodes.AvgPool, node_name(node), source, size=span[0], counts_pads=counts_pads, **window)


def _global_mean(builder: Builder, node: ir.Node) -> str | None:
    axes = operand(node, 1) if any(node.inputs[1:]) else np.array(node.attributes.get_ints("axes", ()))
    is_global = node.op_type == "GlobalAveragePool" or (axes is not None and sorted(axes % 4) == [2, 3])
    source = _source(builder, node) if is_global and len(dims(variables(node)[0]) or ()) == 4 else None
    return source and builder.add(nodes.GlobalAvgPool, node_name(node), source)


def _resize(builder: Builder, node: ir.Node) -> str | None:
    get, source, after = node.attributes, _source(builder, node), map_shape(node.outputs[0])
    if not (source and after and len(dims(node.outputs[0]) or ()) == 4) or get.get_int("antialias") or "axes" in get:
        return None
    before, scales = builder.shapes[source], operand(node, 2)
    if before.channels != after.channels or (scales is not None and scales.size and any(scales[1:] * before != after)):
        return None
    alignment = get.get_string("coordinate_transformation_mode", "half_pixel")
    if alignment == "pytorch_half_pixel" and min(after[1:]) > 1:
        alignment = "half_pixel"
    if get.get_string("mode") == "linear" and alignment in ("half_pixel", "align_corners", "asymmetric"):
        size = {"height": after.height, "width": after.width}
        return builder.add(nodes.Resize, node_name(node), source, alignment=alignment, **size)
    factor, rounding = after.height // before.height, get.get_string("nearest_mode", "round_prefer_floor")
    repeats = (
        (alignment in ("asymmetric", "tf_half_pixel_for_nn") and rounding == "floor")
        or (alignment == "half_pixel" and rounding.startswith("round"))
        or (alignment == "asymmetric" and rounding == "round_prefer_floor" and factor == 2)
    )
    is_whole = (before.height * factor, before.width * factor) == after[1:]
    is_upsample = get.get_string("mode", "nearest") == "nearest" and repeats and is_whole
    return builder.add(nodes.Upsample, node_name(node), source, factor=factor) if is_upsample else None


def _concat(builder: Builder, node: ir.Node) -> str | None:
    values, rank = variables(node), len(dims(node.outputs[0]) or ())
    if len(values) < len(node.inputs) or node.attributes.get_int("axis", 0) % rank != 1:
        return None
    if not all(map(map_shape, values)) or not any(map(builder.is_map, values)):
        return None
    sources = [builder.map_of(value) for value in values]
    return builder.add(nodes.Concat, node_name(node), *sources) if sources[1:] else sources[0]


def _arithmetic(builder: Builder, node: ir.Node) -> str | None:
    values, result = variables(node), node.outputs[0]
    if len(values) == 1:
        return affine(builder, node)
    ranks = {len(dims(value) or ()) for value in (*values, result)}
    if len(values) != 2 or len(node.inputs) != 2 or len(ranks) > 1 or not any(map(builder.is_map, values)):
        return None
    values.sort(key=lambda value: dims(value) != dims(result))
    (first, second), shape = map(map_shape, values), map_shape(result)
    if not shape or first != shape:
        return None
    if node.op_type in ("Add", "Sum") and second == shape:
        return builder.add(nodes.Add, node_name(node), *map(builder.map_of, values))
    if node.op_type == "Mul" and second in (shape, Shape(shape.channels, 1, 1), shape._replace(channels=1)):
        return builder.add(nodes.Mul, node_name(node), *map(builder.map_of, values))
    return None


def affine(builder: Builder, node: ir.Node) -> str | None:
    """Lift an operator that gives each channel a gain and a shift."""
    source, shape = _source(builder, node), dims(node.outputs[0]) or ()
    if not source or shape != dims(variables(node)[0]):
        return None
    if node.op_type == "BatchNormalization":
        scale, shift, mean, variance = (np.array(operand(node, index), np.float64) for index in range(1, 5))
        gain = scale / np.sqrt(variance + node.attributes.get_float("epsilon", 1e-5))
        return builder.add_affine(node_name(node), source, gain, shift - mean * gain)
    if node.op_type not in ("Add", "Sub", "Mul", "Div"):
        return None
    is_first = constant(node.inputs[0]) is not None
    fixed = np.array(operand(node, 0 if is_first else 1), np.float64)
    fixed = fixed.reshape((1,) * (len(shape) - fixed.ndim) + fixed.shape)
    if fixed.size != fixed.shape[1] or (node.op_type == "Div" and (is_first or not fixed.all())):
        return None
    fixed = fixed.reshape(-1)
    if node.op_type in ("Mul", "Div"):
        return builder.add_affine(node_name(node), source, fixed if node.op_type == "Mul" else 1 / fixed, 0)
    slope, sign = (1, 1) if node.op_type == "Add" else (-1, 1) if is_first else (1, -1)
    return builder.add_affine(node_name(node), source, slope, sign * fixed)


def _hard_sigmoid(builder: Builder, node: ir.Node) -> str | None:
    """Ours has a slope of 1/6, so any other is put ahead of it."""
    if not (source := _source(builder, node)):
        return None
    slope, middle = node.attributes.get_float("alpha", 0.2), node.attributes.get_float("beta", 0.5)
    scaled = builder.add_affine(f"{node_name(node)}_slope", source, 6 * slope, 6 * middle - 3)
    return builder.add(nodes.Activate, node_name(node), scaled, activation=HARD_SIGMOID)


LIFTS: dict[str, Callable[[Builder, ir.Node], str | None]] = {
    "Conv": _conv,
    "ConvTranspose": _conv_transpose,
    "Gemm": _fully_connected,
    "MatMul": _fully_connected,
    "MaxPool": _pool,
    "AveragePool": _pool,
    "GlobalAveragePool": _global_mean,
    "ReduceMean": _global_mean,
    "Resize": _resize,
    "Concat": _concat,
    **dict.fromkeys(("Add", "Sum", "Sub", "Mul", "Div"), _arithmetic),
    "BatchNormalization": affine,
    "HardSigmoid": _hard_sigmoid,
}
