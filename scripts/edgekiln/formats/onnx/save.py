"""Saves an ONNX model one tensor at a time. `onnx.save` would hold all of the weights twice more."""

from pathlib import Path
from typing import Any, BinaryIO

import onnx


def save_onnx(proto: onnx.ModelProto, path: Path) -> None:
    """Write the same bytes as `onnx.save`. A message is the concatenation of its fields, so it can go out in parts."""
    with path.open("wb") as file:
        for field, value in proto.ListFields():
            if field.name == "graph":
                _write_graph(value, file)
            else:
                file.write(_field(onnx.ModelProto, field.name, value))


def _write_graph(graph: onnx.GraphProto, file: BinaryIO) -> None:
    parts: list[bytes | onnx.TensorProto] = []
    size = 0
    for field, value in graph.ListFields():
        if field.name != "initializer":
            parts.append(_field(onnx.GraphProto, field.name, value))
            continue
        for tensor in value:
            length = tensor.ByteSize()
            parts += [_header(_field(onnx.GraphProto, field.name, [{}]), length), tensor]
            size += length
    size += sum(len(part) for part in parts if isinstance(part, bytes))
    file.write(_header(_field(onnx.ModelProto, "graph", {}), size))
    file.writelines(part if isinstance(part, bytes) else part.SerializeToString() for part in parts)


def _field(message: Any, name: str, value: Any) -> bytes:
    return bytes(message(**{name: value}).SerializeToString())


def _header(empty: bytes, length: int) -> bytes:
    """What precedes a nested message: the tag of an empty one, and then the length as protobuf spells any integer."""
    return empty[:1] + _field(onnx.ModelProto, "ir_version", length)[1:]
