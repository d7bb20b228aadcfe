"""Rewrites a newer graph at the opset that our files have, so that older runtimes can take the parts that are carried.

onnx's own converter has no way down for most of these operators.
"""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
import onnx
import onnx_ir as ir
from onnx_ir.passes import common

from edgekiln.formats.onnx.carried import OPSET
from edgekiln.sources.onnx.values import dims, node_name, operand

_IR_VERSION = 7


class _NoOlderFormError(Exception):
    pass


def lower_opset(model: ir.Model) -> ir.Model:
    """Return the model at OPSET, or as it is if one of its operators has no form there."""
    version = model.opset_imports[""]
    lowered = model.clone()
    try:
        for node in list(lowered.graph.all_nodes()) if version > OPSET else ():
            if node.op_type in _REWRITES or (node.op_type.startswith("Reduce") and node.op_type != "ReduceSum"):
                _REWRITES.get(node.op_type, _reduce)(node, _Inserter(node))
            if node.graph:
                _drop_newer_attributes(node, version)
    except _NoOlderFormError:
        return model
    lowered.opset_imports[""], lowered.ir_version = OPSET, _IR_VERSION
    passes = common.RemoveUnusedNodesPass(), common.ShapeInferencePass(strict_mode=False)
    return ir.passes.Sequential(*passes)(lowered).model


class _Inserter:
    """Adds nodes ahead of one node, named after it."""

    def __init__(self, node: ir.Node) -> None:
        self.node, self.count = node, 0

    def op(self, kind: str, *inputs: ir.Value | None, **attributes: Any) -> ir.Value:
        name = self._fresh(kind)
        self.node.prepend(added := ir.node(kind, inputs, attributes, name=name))
        added.outputs[0].name = name
        return added.outputs[0]

    def constant(self, value: Any, dtype: Any = np.float32) -> ir.Value:
        assert self.node.graph is not None
        tensor = ir.tensor(np.asarray(value, dtype))
        added = ir.val(self._fresh("constant"), tensor.dtype, tensor.shape.numpy(), const_value=tensor)
        self.node.graph.register_initializer(added)
        return added

    def replace(self, kind: str, *inputs: ir.Value | None) -> None:
        """Make the node itself the last operator of its new form."""
        self.node.op_type = kind
        self.node.attributes.clear()
        self.node.resize_inputs(len(inputs))
        for index, value in enumerate(inputs):
            self.node.replace_input_with(index, value)

    def _fresh(self, kind: str) -> str:
        self.count += 1
        return f"{node_name(self.node)}/{kind}_{self.count}"


def _drop_newer_attributes(node: ir.Node, version: int) -> None:
    """An attribute or input that is new must have its default."""
    try:
        older, newer = (onnx.defs.get_schema(node.op_type, each) for each in (OPSET, version))
    except onnx.defs.SchemaError:
        raise _NoOlderFormError from None
    for name in [name for name in node.attributes if name not in older.attributes]:
        given, default = ir.serde.serialize_attribute(node.attributes.pop(name)), newer.attributes[name].default_value
        is_plain = name == "dilations" and set(given.ints) == {1}
        if not is_plain and onnx.helper.get_attribute_value(given) != onnx.helper.get_attribute_value(default):
            raise _NoOlderFormError
    if any(node.inputs[older.max_input :]):
        raise _NoOlderFormError
    node.resize_inputs(min(len(node.inputs), older.max_input))


def _reduce(node: ir.Node, _: _Inserter) -> None:
    if any(node.inputs[1:]):
        if (axes := operand(node, 1)) is None:
            raise _NoOlderFormError
        node.attributes.update({"axes": ir.AttrInt64s("axes", axes.ravel().tolist())} if axes.size else {})
        node.resize_inputs(1)


def _split(node: ir.Node, add: _Inserter) -> None:
    if node.attributes.pop("num_outputs", None):
        shapes = [dims(value) for value in node.outputs]
        if None in shapes:
            raise _NoOlderFormError
        node.resize_inputs(2)
        sizes = [shape[node.attributes.get_int("axis", 0)] for shape in shapes if shape]
        node.replace_input_with(1, add.constant(sizes, np.int64))


def _reshape(node: ir.Node, _: _Inserter) -> None:
    if (shape := operand(node, 1)) is not None and shape.all():
        node.attributes.pop("allowzero", None)


def _hard_swish(node: ir.Node, add: _Inserter) -> None:
    add.replace("Mul", node.inputs[0], add.op("HardSigmoid", node.inputs[0], alpha=1 / 6, beta=0.5))


def _mish(node: ir.Node, add: _Inserter) -> None:
    add.replace("Mul", node.inputs[0], add.op("Tanh", add.op("Softplus", node.inputs[0])))


def _swish(node: ir.Node, add: _Inserter) -> None:
    scaled = add.op("Mul", node.inputs[0], add.constant(node.attributes.get_float("alpha", 1.0)))
    add.replace("Mul", node.inputs[0], add.op("Sigmoid", scaled))


def _gelu(node: ir.Node, add: _Inserter) -> None:
    source = node.inputs[0]
    if node.attributes.get_string("approximate") == "tanh":
        cubic = add.op("Mul", add.op("Pow", source, add.constant(3)), add.constant(0.044715))
        curve = add.op("Tanh", add.op("Mul", add.op("Add", source, cubic), add.constant(math.sqrt(2 / math.pi))))
    else:
        curve = add.op("Erf", add.op("Div", source, add.constant(math.sqrt(2))))
    add.replace("Mul", add.op("Mul", source, add.op("Add", curve, add.constant(1))), add.constant(0.5))


def _layer_normalization(node: ir.Node, add: _Inserter) -> None:
    source, scale, bias = (*node.inputs, None)[:3]
    if source is None or source.shape is None or any(value.uses() for value in node.outputs[1:]):
        raise _NoOlderFormError
    axes = list(range(len(source.shape)))[node.attributes.get_int("axis", -1) :]
    centred = add.op("Sub", source, add.op("ReduceMean", source, axes=axes))
    variance = add.op("ReduceMean", add.op("Pow", centred, add.constant(2)), axes=axes)
    deviation = add.op("Sqrt", add.op("Add", variance, add.constant(node.attributes.get_float("epsilon", 1e-5))))
    node.resize_outputs(1)
    add.replace("Add", add.op("Mul", add.op("Div", centred, deviation), scale), bias or add.constant(0))


_REWRITES: dict[str, Callable[[ir.Node, _Inserter], None]] = {
    "Split": _split,
    "Reshape": _reshape,
    "HardSwish": _hard_swish,
    "Mish": _mish,
    "Swish": _swish,
    "Gelu": _gelu,
    "LayerNormalization": _layer_normalization,
}
