"""Pools and resizes, one axis at a time. onnxruntime says which cells each result reads, whatever the mode."""

import numpy as np
from onnx import TensorProto, helper, numpy_helper

from edgekiln.devices.unity.carried import Operator, UnsupportedError
from edgekiln.formats.onnx.session import open_session
from edgekiln.runtime.arrays import Array

WINDOWS = ("Resize", "MaxPool", "AveragePool")
_OPSET, _IR_VERSION = 19, 9  # the first with all attributes of these operators
_NEUTRAL = {"kernel_shape": 1, "strides": 1, "dilations": 1, "pads": 0}


def axis_weights(operator: Operator) -> tuple[Array, Array]:
    """Return the weights for the rows and for the columns, as outputs x inputs. A MaxPool has 1 inside its window."""
    before, after = operator.input_shape(), operator.output_shape()
    if len(before) != 4 or before[:2] != after[:2] or any(operator.proto.output[1:]):
        raise UnsupportedError(f"This {operator.kind} does more than resample the rows and columns of a map.")
    if operator.attribute("coordinate_transformation_mode") == "tf_crop_and_resize":
        raise UnsupportedError("This Resize also crops.")
    return _probe(operator, 2), _probe(operator, 3)


def _probe(operator: Operator, axis: int) -> Array:
    """Run the operator down one column, with a channel for each cell in which only that cell is 1."""
    size = operator.input_shape()[axis]
    attributes = {each.name: operator.attribute(each.name) for each in operator.proto.attribute}
    for name in attributes.keys() & _NEUTRAL.keys():
        attributes[name] = [value for own in attributes[name][axis - 2 :: 2] for value in (own, _NEUTRAL[name])]
    inputs, constants = ["x"], []
    if operator.kind == "Resize":
        axes, scales = [each % 4 for each in attributes.pop("axes", range(4))], operator.constant(2)
        attributes.pop("keep_aspect_ratio_policy", None)
        if scales is not None and scales.size:
            scale = dict(zip(axes, scales, strict=True)).get(axis, 1)
            inputs, target = ["x", "", "target"], np.array([1, 1, scale, 1], np.float32)
        else:
            inputs, target = ["x", "", "", "target"], np.array([1, size, operator.output_shape()[axis], 1], np.int64)
        constants = [numpy_helper.from_array(target, "target")]
    graph = helper.make_graph(
        [helper.make_node(operator.kind, inputs, ["y"], **attributes)],
        "probe",
        [helper.make_tensor_value_info("x", TensorProto.FLOAT, [1, size, size, 1])],
        [helper.make_tensor_value_info("y", TensorProto.FLOAT, None)],
        constants,
    )
    model = helper.make_model(graph, ir_version=_IR_VERSION, opset_imports=[helper.make_opsetid("", _OPSET)])
    weights: Array = open_session(model).run(None, {"x": np.eye(size, dtype=np.float32)[None, :, :, None]})[0]
    return weights[0, :, :, 0].T


def taps(weights: Array) -> list[tuple[Array, Array]]:
    """Split weights into taps, each with one cell and its weight for every output.

    An output that reads fewer cells than others repeats its first with a weight of 0, which changes no sum or maximum.
    """
    cells = np.argsort(weights == 0, axis=1, kind="stable")[:, : np.count_nonzero(weights, axis=1).max()]
    values = np.take_along_axis(weights, cells, axis=1)
    return list(zip(np.where(values == 0, cells[:, :1], cells).T, values.T, strict=True))
