"""Saves an ONNX model one tensor at a time. `onnx.save` would hold all of the weights twice more."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import onnx


def save_onnx(proto: onnx.ModelProto, path: Path) -> None:
    """Write the same bytes as `onnx.save`. A message is the concatenation of its fields, so it can go out in parts."""
    with path.open("wb") as file:
        for field, value in proto.ListFields():
            if field.name == "graph":
                file.write(_graph_header(sum(map(len, _parts(value)))))
                file.writelines(_parts(value))
            else:
                file.write(onnx.ModelProto(**{field.name: value}).SerializeToString())


def _parts(graph: onnx.GraphProto) -> Iterator[bytes]:
    for field, value in graph.ListFields():
        for part in ([each] for each in value) if field.name == "initializer" else [value]:
            fields: dict[str, Any] = {field.name: part}
            yield onnx.GraphProto(**fields).SerializeToString()


def _graph_header(length: int) -> bytes:
    """The tag of an empty graph, and then this length as protobuf spells any integer."""
    tag = onnx.ModelProto(graph={}).SerializeToString()[:1]
    return tag + onnx.ModelProto(ir_version=length).SerializeToString()[1:]
