"""Loads an ONNX file with its external data, and refuses what cannot be built, before any slow work."""

from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path, PurePosixPath

import onnx
from google.protobuf.message import DecodeError
from onnx import TensorProto

from edgekiln.errors import KilnError
from edgekiln.formats.onnx.carried import opset_of
from edgekiln.sources.onnx.other_formats import advice_by_content, advice_by_name

MAX_BYTES = 1_000_000_000  # with its external data. Half precision doubles, and ONNX ends at 2 GiB
MAX_NODES = 20_000
OLDEST_OPSET = 7
_QUANTIZED = ("QuantizeLinear", "DequantizeLinear", "DynamicQuantizeLinear", "ConvInteger", "MatMulInteger", "QLinear")


def load(path: Path, name: str, external: Mapping[str, Path] | None = None) -> onnx.ModelProto:
    """Return the model with all its weights. `external` has its data files by name; by default, those beside it."""
    proto = parse(path, name)
    _check_graph(proto, name)
    files = files_beside(proto, path) if external is None else external
    _load_external(proto, name, files, MAX_BYTES - path.stat().st_size)
    return proto


def parse(path: Path, name: str) -> onnx.ModelProto:
    """Return the model without its external data."""
    if advice := advice_by_name(name):
        raise KilnError(advice)
    try:
        if (size := path.stat().st_size) > MAX_BYTES:
            raise KilnError(f"{name} has {size:,} bytes, and the limit is {MAX_BYTES:,}. Choose a smaller model.")
        data = path.read_bytes()
    except OSError as error:
        raise KilnError(f"{name} cannot be read: {error.strerror}.") from None
    try:
        proto = onnx.ModelProto.FromString(data)
    except DecodeError:
        proto = onnx.ModelProto()
    if not (proto.graph.node and proto.graph.output and opset_of(proto)):
        cause = "is cut off or damaged" if data.startswith(b"\x08") else "is not an ONNX model"  # its IR version
        raise KilnError(
            advice_by_content(name, data[:100]) or f"{name} ({size:,} bytes) {cause}. Copy or export it again."
        )
    return proto


def files_beside(proto: onnx.ModelProto, path: Path) -> dict[str, Path]:
    """Return those of a model's external data files that are in or under its folder."""
    names = sorted({_reference(tensor).get("location", "") for tensor in _external_tensors(proto)})
    inside = (name for name in names if not PurePosixPath(name).is_absolute() and ".." not in PurePosixPath(name).parts)
    return {name: path.parent / name for name in inside if "\0" not in name and (path.parent / name).is_file()}


def all_nodes(proto: onnx.ModelProto) -> Iterator[onnx.NodeProto]:
    """Yield the nodes of the graph, of its functions, and of the branches and loops in either."""
    return _nested([*proto.graph.node, *(node for function in proto.functions for node in function.node)])


def all_graphs(proto: onnx.ModelProto) -> list[onnx.GraphProto]:
    return [proto.graph, *(each.g for node in all_nodes(proto) for each in node.attribute if each.HasField("g"))]


def all_tensors(proto: onnx.ModelProto) -> Iterator[TensorProto]:
    yield from (tensor for graph in all_graphs(proto) for tensor in graph.initializer)
    yield from (each.t for node in all_nodes(proto) for each in node.attribute if each.HasField("t"))


def _nested(nodes: Iterable[onnx.NodeProto]) -> Iterator[onnx.NodeProto]:
    for node in nodes:
        yield node
        for attribute in node.attribute:
            yield from _nested(attribute.g.node)


def _check_graph(proto: onnx.ModelProto, name: str) -> None:
    nodes = list(all_nodes(proto))
    if len(nodes) > MAX_NODES:
        raise KilnError(f"{name} has {len(nodes):,} nodes, and the limit is {MAX_NODES:,}. Choose a smaller model.")
    if quantized := next((node for node in nodes if node.op_type.startswith(_QUANTIZED)), None):
        raise KilnError(
            f"{name} is already quantized: it has a {quantized.op_type} node, {quantized.name or quantized.output[0]}. "
            "Give the float export. edgekiln makes INT8 from that, and judges the result against it."
        )
    if not OLDEST_OPSET <= opset_of(proto) <= onnx.defs.onnx_opset_version():
        raise KilnError(
            f"{name} has opset {opset_of(proto)}, and edgekiln reads {OLDEST_OPSET} to "
            f"{onnx.defs.onnx_opset_version()}. Export it again with opset 17."
        )
    functions = {(function.domain, function.name) for function in proto.functions}
    for node in nodes:
        if node.domain not in ("", "ai.onnx") and (node.domain, node.op_type) not in functions:
            raise KilnError(
                f"{name}, {node.name or node.output[0]}: {node.op_type} is an operator of {node.domain}, and not of "
                "ONNX. Give the export from before any optimizer or plugin was applied."
            )


def _external_tensors(proto: onnx.ModelProto) -> list[TensorProto]:
    return [tensor for tensor in all_tensors(proto) if tensor.data_location == TensorProto.EXTERNAL]


def _reference(tensor: TensorProto) -> dict[str, str]:
    return {entry.key: entry.value for entry in tensor.external_data if isinstance(entry.value, str)}


def _load_external(proto: onnx.ModelProto, name: str, files: Mapping[str, Path], room: int) -> None:
    """onnx's own loader takes a folder, and refuses the links that caches of models are made of."""
    for tensor in _external_tensors(proto):
        reference = _reference(tensor)
        location = reference.get("location", "")
        if location not in files:
            raise KilnError(
                f"{name} keeps its weights in the external data file {location}, which is not beside it. Put both in "
                "one folder and give the model's path there, or export it as one file."
            )
        size, (start, length) = files[location].stat().st_size, (reference.get(key) for key in ("offset", "length"))
        if not all((number or "0").isdecimal() for number in (start, length)):
            raise KilnError(
                f"{name} is damaged: the place of {tensor.name} in {location} is no number. Export it again."
            )
        offset = int(start or 0)
        count = int(length) if length else max(size - offset, 0)
        if offset + count > size:
            raise KilnError(
                f"{location} has {size:,} bytes, and {name} needs {offset + count:,} or more. It is cut off, or is "
                "from another export. Copy both files again."
            )
        if (room := room - count) < 0:
            raise KilnError(f"{name} and its external data exceed the limit of {MAX_BYTES:,} bytes.")
        with files[location].open("rb") as file:
            file.seek(offset)
            tensor.raw_data = file.read(count)
        del tensor.external_data[:]
        tensor.ClearField("data_location")
