"""Reads an xmodel, AMD's XIR graph, without any of AMD's software."""

import hashlib
from pathlib import Path
from typing import Any, Dict, Iterator, List, NamedTuple, Optional, Set, Tuple

from ...errors import KilnError
from .protos import declare

# From XIR's graph_proto_v2.proto, which is the same in Vitis AI 2.0 to 3.5.
_MESSAGES = {
    "Graph": {5: "repeated Op ops", 10: "Subgraph root", 11: "repeated Attribute attributes"},
    "Op": {1: "string name", 2: "string kind", 4: "repeated Argument arguments", 5: "Tensor output"},
    "Argument": {2: "repeated string ops"},
    "Tensor": {1: "string name", 2: "repeated uint32 shape", 10: "repeated Attribute attributes"},
    "Subgraph": {
        1: "string name",
        3: "repeated string ops",
        5: "repeated Attribute attributes",
        10: "repeated Subgraph children",
    },
    "Attribute": {1: "string key", 2: "Value value"},
    "Value": {
        5: "int32 int32",
        8: "uint64 uint64",
        11: "string text",
        12: "Bytes blob",
        26: "TextMap texts",
        27: "BytesMap blobs",
    },
    "Bytes": {1: "bytes data"},
    "TextMap": {1: "repeated TextPair pairs"},
    "TextPair": {1: "string key"},
    "BytesMap": {1: "repeated BytesPair pairs"},
    "BytesPair": {1: "string key", 2: "Bytes value"},
}


class XirTensor(NamedTuple):
    name: str
    shape: Tuple[int, ...]
    fix_point: Optional[int]  # None for a float tensor


class XirOp(NamedTuple):
    name: str
    kind: str


class Subgraph(NamedTuple):
    name: str
    device: str  # USER for the input, DPU or CPU
    fingerprint: Optional[int]
    dpu_name: Optional[str]
    ops: Tuple[XirOp, ...]
    inputs: Tuple[XirTensor, ...]
    outputs: Tuple[XirTensor, ...]


class Xmodel(NamedTuple):
    subgraphs: Tuple[Subgraph, ...]  # none before compiling
    compiler_version: Optional[str]
    digest: str  # SHA-256 of the instructions and parameters. Equal builds differ in the paths that they record.

    def on(self, device: str) -> List[Subgraph]:
        return [subgraph for subgraph in self.subgraphs if subgraph.device == device]

    @property
    def cpu_ops(self) -> List[XirOp]:
        return [op for subgraph in self.on("CPU") for op in subgraph.ops]


def read_xmodel(path: Path) -> Xmodel:
    graph = _parse(path)
    ops = {op.name: op for op in graph.ops}
    try:
        subgraphs = tuple(_subgraph(child, ops) for child in graph.root.children)
    except KeyError as error:
        raise KilnError(
            f"{path.name} is damaged: it refers to an op {error} that it lacks. Compile it again."
        ) from None
    return Xmodel(subgraphs, _compiler_version(graph), _digest(graph))


def _parse(path: Path) -> Any:
    graph = declare(_MESSAGES)["Graph"]()
    from google.protobuf.message import DecodeError

    try:
        data = path.read_bytes()
    except OSError as error:
        raise KilnError(f"{path} cannot be read: {error.strerror}.") from None
    try:
        graph.ParseFromString(data)
        whole = bool(graph.ops) and graph.HasField("root")
    except (DecodeError, UnicodeDecodeError):
        whole = False
    if not whole:
        raise KilnError(f"{path.name} ({len(data):,} bytes) is not an xmodel, or is cut off. Compile it again.")
    return graph


def _attributes(message: Any) -> Dict[str, Any]:
    return {attribute.key: attribute.value for attribute in message.attributes}


def _op_names(subgraph: Any) -> Iterator[str]:
    yield from subgraph.ops
    for child in subgraph.children:
        yield from _op_names(child)


def _sources(op: Any) -> Set[str]:
    return {name for argument in op.arguments for name in argument.ops}


def _subgraph(subgraph: Any, ops: Dict[str, Any]) -> Subgraph:
    """The file does not list a subgraph's inputs and outputs: they are the tensors that cross its edge."""
    members = {name: ops[name] for name in _op_names(subgraph)}
    read_inside = {source for op in members.values() for source in _sources(op)}
    read_outside = {source for name, op in ops.items() if name not in members for source in _sources(op)}
    attributes = _attributes(subgraph)
    return Subgraph(
        name=subgraph.name,
        device=attributes["device"].text if "device" in attributes else "",
        fingerprint=attributes["dpu_fingerprint"].uint64 if "dpu_fingerprint" in attributes else None,
        dpu_name=attributes["dpu_name"].text if "dpu_name" in attributes else None,
        ops=tuple(XirOp(op.name, op.kind) for op in members.values()),
        inputs=tuple(_tensor(ops[name]) for name in sorted(read_inside - set(members))),
        outputs=tuple(_tensor(op) for name, op in members.items() if name in read_outside or name not in read_inside),
    )


def _tensor(op: Any) -> XirTensor:
    fix_point = _attributes(op.output).get("fix_point")
    return XirTensor(op.output.name, tuple(op.output.shape), None if fix_point is None else fix_point.int32)


def _compiler_version(graph: Any) -> Optional[str]:
    """The libraries are listed as "xcompiler.2.5.0", "xcompiler.2.5.0 : xir.2.5.0" and so on."""
    libraries = _attributes(graph).get("libs_info")
    names = sorted(pair.key for pair in libraries.texts.pairs) if libraries is not None else []
    return next((name.split()[0].partition(".")[2] for name in names if name.startswith("xcompiler.")), None)


def _digest(graph: Any) -> str:
    digest = hashlib.sha256()
    for subgraph in graph.root.children:
        for key, value in sorted(_attributes(subgraph).items()):
            if key in ("mc_code", "mc_code_preload", "reg_id_to_parameter_value"):
                parts = sorted((pair.key, pair.value.data) for pair in value.blobs.pairs) or [(key, value.blob.data)]
                for name, data in parts:
                    digest.update(f"{name} {len(data)}\n".encode())
                    digest.update(data)
    return digest.hexdigest()
