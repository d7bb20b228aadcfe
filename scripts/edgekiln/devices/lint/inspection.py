"""Says what an ONNX file is, and what a device's runtime would reject in it or silently get wrong."""

from pathlib import Path

import onnx
from google.protobuf.message import DecodeError

from edgekiln.config.devices import DEVICES
from edgekiln.devices.family import family_module
from edgekiln.devices.lint.findings import Dims, Inspection, Linter, Port, summarize
from edgekiln.devices.lint.general import check_file
from edgekiln.devices.lint.graph import Graph, text, type_name
from edgekiln.errors import KilnError, did_you_mean

ONNX_DEVICES = tuple(name for name, device in DEVICES.items() if device.family.takes_onnx)
_MAX_BYTES = 2**31  # protobuf's limit
_PICTURE_CHANNELS = (1, 3, 4)


def inspect_onnx(path: Path, device: str | None = None) -> Inspection:
    """A file that cannot be read as ONNX at all raises KilnError. Everything else is a finding."""
    linter, owner = _find_linter(device) if device is not None else (None, "")
    graph = Graph(_read(path), path.parent)
    declared = _declared_layout(graph)
    findings = linter.check(graph, path, device) if linter and device else ()
    nhwc_note = linter.nhwc_notes.get(owner) if linter else None
    turned = bool(nhwc_note) and declared != "NHWC"
    return Inspection(
        file=path.name,
        device=device,
        opset=graph.opset or None,
        ir_version=graph.proto.ir_version,
        producer=f"{text(graph.proto.producer_name)} {text(graph.proto.producer_version)}".strip() or "unknown",
        inputs=tuple(_port(graph, name, turned) for name in graph.inputs),
        outputs=tuple(_port(graph, name, turned) for name in graph.outputs),
        layout="NHWC" if nhwc_note else declared,
        layout_note=nhwc_note or _layout_note(declared),
        findings=summarize([*check_file(graph, path), *findings]),
    )


def onnx_runtimes() -> dict[str, str]:
    """Return each name that a file can be judged for, with its device. Some name one release of a device's runtime."""
    releases = (pair for device in ONNX_DEVICES for pair in _linter_of(device).releases.items())
    return {device: device for device in ONNX_DEVICES} | dict(releases)


def _linter_of(device: str) -> Linter:
    linter: Linter = family_module(DEVICES[device].family.name, "lint").LINTER
    return linter


def _find_linter(name: str) -> tuple[Linter, str]:
    known = {name: name} if name in ONNX_DEVICES else onnx_runtimes()  # which loads every family's rules
    if name not in known:
        raise KilnError(
            f"'{name}' is not a device that takes ONNX.{did_you_mean(name, known)} These are: {', '.join(known)}."
        )
    return _linter_of(known[name]), known[name]


def _read(path: Path) -> onnx.ModelProto:
    try:
        size = path.stat().st_size
        data = path.read_bytes() if size < _MAX_BYTES else b""
    except OSError as error:
        raise KilnError(f"{path} cannot be read: {error.strerror}.") from None
    try:
        proto = onnx.ModelProto.FromString(data)
    except DecodeError:
        proto = onnx.ModelProto()
    if not proto.HasField("graph"):
        raise KilnError(f"{path} ({size:,} bytes) is not an ONNX model. {_guess(data)}")
    return proto


def _guess(data: bytes) -> str:
    signs = {
        b"version https://git-lfs": "It is a Git LFS pointer. Run `git lfs pull`.",
        b"<": "It looks like a web page. Download the file itself.",
        b"PK": "It is a zip archive, such as a PyTorch checkpoint. Unpack it, or export it to ONNX.",
        b"\x89HDF": "It is an HDF5 file, such as a Keras model. Export it to ONNX.",
    }
    other = "It is another kind of file, or was cut short. Copy or export it again."
    return next((guess for start, guess in signs.items() if data[:100].lstrip().startswith(start)), other)


def _declared_layout(graph: Graph) -> str:
    """The layout of the first rank-4 input. ONNX does not record it, so it is told from the shape."""
    shapes = (graph.tensors[name].shape or () for name in graph.inputs)
    shape = next((shape for shape in shapes if len(shape) == 4), None)
    if shape is None:
        return "unknown"
    return "NHWC" if shape[3] in _PICTURE_CHANNELS and shape[1] not in _PICTURE_CHANNELS else "NCHW"


def _layout_note(declared: str) -> str:
    order = {"NCHW": ": one whole plane a channel", "NHWC": ": the channels of each pixel together"}
    return f"Feed each input as the file declares it{order.get(declared, '')}."


def _port(graph: Graph, name: str, channels_last: bool) -> Port:
    tensor = graph.tensors[name]
    shape: Dims | None = tensor.shape
    if channels_last and shape and len(shape) == 4:
        shape = (shape[0], shape[2], shape[3], shape[1])
    return Port(text(name), type_name(tensor.type), tensor.shape, shape)
