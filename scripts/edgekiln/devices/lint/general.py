"""Faults of an ONNX file that do not depend on the runtime."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import onnx

from edgekiln.devices.lint.findings import Finding, fault, warning
from edgekiln.devices.lint.graph import ONNX_ERRORS, Graph, Op, read_values, stored_tensors, text

_EXPORT_FOR_INFERENCE = "Export again in inference mode: model.eval() in PyTorch, training=False in Keras."
# The checker also stops at these, which only a runtime can judge: it may have the operator as a plugin.
_NOT_DAMAGE = ("No Op registered", "No opset import for domain", "is higher than the checker's")


def check_file(graph: Graph, path: Path) -> Iterator[Finding]:
    lost = list(_external_data(graph, path.parent))
    yield from lost or _validity(path)
    yield from _weights(graph)
    yield from _training_mode(graph)


def _validity(path: Path) -> Iterator[Finding]:
    try:
        onnx.checker.check_model(path)
    except ONNX_ERRORS as error:
        said = text(" ".join(str(error).split()))[:400]
        if any(reason in said for reason in _NOT_DAMAGE):
            problem = f"The file uses what onnx {onnx.__version__} does not define, so it is not fully checked: {said}"
            yield warning(None, problem, "Make sure that the runtime has it, or export with standard operators.")
        else:
            yield fault(None, f"The file is not valid ONNX: {said}", "Export it again.")


def _external_data(graph: Graph, folder: Path) -> Iterator[Finding]:
    for tensor in stored_tensors(graph.proto.graph):
        if tensor.data_location != onnx.TensorProto.EXTERNAL:
            continue
        entry = {each.key: text(each.value) for each in tensor.external_data}
        location, name = entry.get("location", ""), text(tensor.name)
        end = sum(int(entry[key]) for key in ("offset", "length") if entry.get(key, "").isdecimal())
        if Path(location).is_absolute() or ".." in Path(location).parts:
            problem = f"Weights are in '{location}', outside the model's folder, where runtimes refuse to read."
            yield fault(name, problem, "Save the model again with its data file beside it.")
        elif (size := _size(folder / location)) is None:
            yield fault(name, f"Weights are in '{location}', which is missing.", "Copy it beside the model.")
        elif size < end:
            yield fault(name, f"Weights are in '{location}', which is cut short at {size:,} bytes.", "Copy it again.")


def _size(path: Path) -> int | None:
    try:
        return path.stat().st_size if path.is_file() else None
    except OSError:
        return None


def _weights(graph: Graph) -> Iterator[Finding]:
    for tensor in stored_tensors(graph.proto.graph):
        values = read_values(tensor)
        if values is not None and values.dtype.kind == "f" and np.isnan(values).any():
            yield fault(text(tensor.name), "Weights hold NaN.", "Training diverged. Export an earlier checkpoint.")


def _training_mode(graph: Graph) -> Iterator[Finding]:
    for op in graph.find("BatchNormalization"):
        if sign := _batch_norm_sign(op, graph.opset):
            problem = (
                f"BatchNormalization is in training mode ({sign}). onnxruntime uses each batch's own statistics, "
                "Unity uses the stored ones, and newer TensorRT rejects it."
            )
            yield fault(op.name, problem, _EXPORT_FOR_INFERENCE)
    for op in graph.find("Dropout"):
        switch = op.input(2).value
        if graph.opset <= 6 and not op.attribute("is_test", 0):
            yield _dropout_fault(op, "is_test is 0, the default")
        elif switch is not None and switch.any():
            yield _dropout_fault(op, "its training_mode input is true")
        elif switch is None and op.has_input(2):
            problem = "Dropout takes its training mode from a tensor whose value is not stored in the file."
            yield warning(op.name, problem, f"Make sure that it is false. {_EXPORT_FOR_INFERENCE}")


def _batch_norm_sign(op: Op, opset: int) -> str | None:
    """How this opset's spelling shows training mode, if it does."""
    if opset <= 6:
        return None if op.attribute("is_test", 0) else "is_test is 0, the default"
    if opset <= 13:
        return f"it has {op.output_count} outputs" if op.output_count > 1 else None
    return "training_mode is 1" if op.attribute("training_mode", 0) else None


def _dropout_fault(op: Op, sign: str) -> Finding:
    problem = f"Dropout is in training mode ({sign}), which zeroes values at random. Unity skips it."
    return fault(op.name, problem, _EXPORT_FOR_INFERENCE)
