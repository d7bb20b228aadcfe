"""Brings a file into one form: float32, one picture of one size with its channels first, and constants folded."""

import math
import re
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import onnx
import onnx_ir as ir
import onnxruntime
from onnx import TensorProto, helper, numpy_helper, version_converter
from onnx_ir.passes import common

from edgekiln.errors import KilnError
from edgekiln.formats.onnx.carried import OPSET, opset_of
from edgekiln.sources.onnx.load import all_graphs, all_nodes, all_tensors
from edgekiln.sources.onnx.opset import lower_opset
from edgekiln.sources.onnx.port import Port
from edgekiln.sources.onnx.values import dims, operand

MAX_VALUES = 1 << 28  # in one tensor: 1 GiB
_PICTURE = "edgekiln/picture"


def simplify(original: onnx.ModelProto, port: Port, size: tuple[int, int], name: str) -> ir.Model:
    """Return a copy whose nodes are in running order, with every shape that does not depend on the picture."""
    with explaining(name, size):
        proto = _in_order(original)
        _widen(proto)
        set_size(proto, port._replace(dtype="float32"), size)
        if opset_of(proto) < OPSET:
            proto = _raise_opset(proto)
        if port.channels_last:
            _put_channels_first(proto, port, size)
        model = _fold_constants(proto)
        if port.batch > 1:
            model = _fold_constants(_one_picture(model, port.batch))
    for node in model.graph:
        if (count := max(math.prod(dims(value) or ()) for value in node.outputs)) > MAX_VALUES:
            raise KilnError(
                f"{name}, {node.name}: at {size[0]}x{size[1]} it gives {count:,} values, and the limit is "
                f"{MAX_VALUES:,}. Choose a smaller `size`."
            )
    return lower_opset(model)


def set_size(proto: onnx.ModelProto, port: Port, size: tuple[int, int]) -> None:
    """Declare the input's type and size, and forget all other shapes."""
    kind = helper.np_dtype_to_tensor_dtype(np.dtype(port.dtype))
    for tensor in proto.graph.input:
        if tensor.name == port.name:
            tensor.CopyFrom(helper.make_tensor_value_info(port.name, kind, port.dims(*size)))
    _forget_shapes(proto)


@contextmanager
def explaining(name: str, size: tuple[int, int]) -> Iterator[None]:
    """Turn a library's complaint about the user's file into our own error."""
    try:
        yield
    except KilnError:
        raise
    except Exception as error:  # the errors of onnx, onnx-ir and onnxruntime share no narrower base
        cause = re.sub(r"\[ONNXRuntimeError\] : \d+ : \w+ : |\S*/onnxruntime\S*:\d+ .*?\)( const)? ", "", str(error))
        advice = (
            "Most networks need sides that are multiples of 32: set `size`, or export it again at the size you want."
            if re.search("shape|dimension|broadcast", cause, re.IGNORECASE)
            else "Check that it runs in onnxruntime, and export it again if it does not."
        )
        raise KilnError(
            f"{name} cannot run at {size[0]}x{size[1]}: {' '.join(cause.split())[:400]}\n{advice}"
        ) from None


def _in_order(proto: onnx.ModelProto) -> onnx.ModelProto:
    model = ir.from_proto(proto)
    model.ir_version = max(model.ir_version, 7)  # before 4, weights had to be inputs too
    passes = common.InlinePass(), common.TopologicalSortPass(), common.RemoveInitializersFromInputsPass()
    return ir.to_proto(ir.passes.Sequential(*passes, common.RemoveUnusedOpsetsPass())(model).model)


def _widen(proto: onnx.ModelProto) -> None:
    for tensor in all_tensors(proto):
        if tensor.data_type == TensorProto.FLOAT16:
            tensor.CopyFrom(numpy_helper.from_array(numpy_helper.to_array(tensor).astype(np.float32), tensor.name))
    for attribute in (each for node in all_nodes(proto) if node.op_type == "Cast" for each in node.attribute):
        if (attribute.name, attribute.i) == ("to", TensorProto.FLOAT16):
            attribute.i = TensorProto.FLOAT
    for tensor_type in (each.type.tensor_type for graph in all_graphs(proto) for each in (*graph.input, *graph.output)):
        if tensor_type.elem_type == TensorProto.FLOAT16:
            tensor_type.elem_type = TensorProto.FLOAT


def _forget_shapes(proto: onnx.ModelProto) -> None:
    for graph in all_graphs(proto):
        del graph.value_info[:]
    for tensor in proto.graph.output:
        if tensor.type.HasField("tensor_type"):
            tensor.type.tensor_type.ClearField("shape")


def _raise_opset(proto: onnx.ModelProto) -> onnx.ModelProto:
    raised = version_converter.convert_version(proto, OPSET)
    if opset_of(proto) < 11:  # the converter leaves a Resize the later defaults, which sample other places
        for node in (node for node in all_nodes(raised) if node.op_type == "Resize"):
            older = {"coordinate_transformation_mode": "asymmetric", "nearest_mode": "floor"}
            kept = [each for each in node.attribute if each.name not in older]
            del node.attribute[:]
            node.attribute.extend([*kept, *(helper.make_attribute(*each) for each in older.items())])
    return raised


def _put_channels_first(proto: onnx.ModelProto, port: Port, size: tuple[int, int]) -> None:
    """Folding cancels this Transpose with the one that such a file has before its first convolution."""
    shape = port._replace(channels_last=False).dims(*size)
    proto.graph.input[0].CopyFrom(helper.make_tensor_value_info(_PICTURE, TensorProto.FLOAT, shape))
    proto.graph.node.insert(0, helper.make_node("Transpose", [_PICTURE], [port.name], _PICTURE, perm=[0, 2, 3, 1]))


def _fold_constants(proto: onnx.ModelProto) -> ir.Model:
    """onnxruntime's basic level keeps to standard operators. It also folds batch-norm and padding into convolutions."""
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_BASIC
    options.log_severity_level, options.intra_op_num_threads = 4, 1
    with tempfile.TemporaryDirectory() as folder:
        options.optimized_model_filepath = str(Path(folder) / "folded.onnx")
        onnxruntime.InferenceSession(proto.SerializeToString(), options, providers=["CPUExecutionProvider"])
        folded = onnx.load(options.optimized_model_filepath)
    _forget_shapes(folded)
    model = ir.from_proto(onnx.shape_inference.infer_shapes(folded, strict_mode=True, data_prop=True))
    passes = common.TopologicalSortPass(), common.RemoveUnusedNodesPass(), common.RemoveUnusedOpsetsPass()
    return ir.passes.Sequential(*passes)(model).model


def _one_picture(model: ir.Model, batch: int) -> onnx.ModelProto:
    """Divide the batch out of the constant shapes of a file that was exported for several pictures."""
    for number, node in enumerate(model.graph):
        index = {"Reshape": 1, "Expand": 1, "Resize": 3}.get(node.op_type, 0)
        if index and (shape := operand(node, index)) is not None and shape.size and shape[0] > 0 == shape[0] % batch:
            divided = ir.val(f"edgekiln/shape_{number}", const_value=ir.tensor(np.append(shape[0] // batch, shape[1:])))
            model.graph.register_initializer(divided)
            node.replace_input_with(index, divided)
    proto = ir.to_proto(model)
    proto.graph.input[0].type.tensor_type.shape.dim[0].dim_value = 1
    _forget_shapes(proto)
    return proto
