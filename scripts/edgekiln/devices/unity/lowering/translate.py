"""Walks carried ONNX, and writes each operator through one table."""

from collections.abc import Callable, Sequence

import numpy as np
import onnx
from onnx import numpy_helper

from edgekiln.devices.unity.carried import Operator, UnsupportedError, read_operators
from edgekiln.devices.unity.lowering.elementwise import ELEMENTWISE
from edgekiln.devices.unity.lowering.layers import LAYERS
from edgekiln.devices.unity.lowering.moves import MOVES
from edgekiln.devices.unity.lowering.reductions import REDUCTIONS
from edgekiln.devices.unity.lowering.views import Held, Views
from edgekiln.formats.onnx.shapes import declared_shapes
from edgekiln.runtime.arrays import Array

TRANSLATIONS: dict[str, Callable[..., Held | list[Held]]] = {**MOVES, **ELEMENTWISE, **REDUCTIONS, **LAYERS}


def translate(views: Views, carried: onnx.ModelProto, sources: Sequence[str]) -> list[Held | Array]:
    """Write carried ONNX that reads these maps, and return its outputs."""
    values: dict[str, Held | Array] = {each.name: numpy_helper.to_array(each) for each in carried.graph.initializer}
    for (name, shape), source in zip(declared_shapes(carried.graph.input).items(), sources, strict=True):
        values[name] = Held(source, tuple(shape), tuple(shape))
    for operator in read_operators(carried):
        try:
            values.update(_write(views, operator, values))
        except UnsupportedError as error:
            error.node = operator.proto.name
            raise
    return [values[each.name] for each in carried.graph.output]


def _write(views: Views, operator: Operator, values: dict[str, Held | Array]) -> dict[str, Held]:
    if operator.kind not in TRANSLATIONS:
        raise UnsupportedError(f"edgekiln has no form of {operator.kind} that Barracuda 1.0 runs correctly.")
    if any(name not in values for name in filter(None, operator.proto.input)):
        raise UnsupportedError(f"This {operator.kind} reads a second result that Barracuda does not give.")
    inputs = [values[name] if name else np.zeros(0) for name in operator.proto.input]
    if not any(isinstance(each, Held) for each in inputs):
        raise UnsupportedError(f"This {operator.kind} has only constant inputs, which could not be folded.")
    operator.output_shape()  # it must be fixed
    made = TRANSLATIONS[operator.kind](views, operator, *inputs)
    results = made if isinstance(made, list) else [made]
    return {operator.proto.output[i]: each.reshaped(*operator.output_shape(i)) for i, each in enumerate(results)}
