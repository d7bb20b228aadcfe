"""Says what an ONNX file is, and what a device's runtime would reject in it or silently get wrong."""

from collections.abc import Iterable
from pathlib import Path

import onnx
from google.protobuf.message import DecodeError

from edgekiln.devices.lint.findings import Dims, Finding, Inspection, Port, summarize
from edgekiln.devices.lint.general import check_file
from edgekiln.devices.lint.graph import Graph, text, type_name
from edgekiln.devices.onnx.lint import check_onnxruntime
from edgekiln.devices.tensorrt.lint import RELEASES, check_tensorrt
from edgekiln.devices.unity.lint import BARRACUDA, SENTIS, check_unity
from edgekiln.errors import KilnError, did_you_mean

DEVICES = (BARRACUDA, SENTIS, *RELEASES, "onnx")
_MAX_BYTES = 2**31  # protobuf's limit
_PICTURE_CHANNELS = (1, 3, 4)


def inspect_onnx(path: Path, device: str | None = None) -> Inspection:
    """A file that cannot be read as ONNX at all raises KilnError. Everything else is a finding."""
    if device is not None and device not in DEVICES:
        raise KilnError(
            f"'{device}' is not a device that takes ONNX.{did_you_mean(device, DEVICES)} "
            f"These are: {', '.join(DEVICES)}."
        )
    graph = Graph(_read(path), path.parent)
    declared = _declared_layout(graph)
    turned = device == BARRACUDA and declared != "NHWC"
    return Inspection(
        file=path.name,
        device=device,
        opset=graph.opset or None,
        ir_version=graph.proto.ir_version,
        producer=f"{text(graph.proto.producer_name)} {text(graph.proto.producer_version)}".strip() or "unknown",
        inputs=tuple(_port(graph, name, turned) for name in graph.inputs),
        outputs=tuple(_port(graph, name, turned) for name in graph.outputs),
        layout="NHWC" if device == BARRACUDA else declared,
        layout_note=_layout_note(declared, device),
        findings=summarize([*check_file(graph, path), *_check_device(graph, path, device)]),
    )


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


def _check_device(graph: Graph, path: Path, device: str | None) -> Iterable[Finding]:
    if device is None:
        return ()
    if device in RELEASES:
        return check_tensorrt(graph, device)
    return check_onnxruntime(path) if device == "onnx" else check_unity(graph, device)


def _declared_layout(graph: Graph) -> str:
    """The layout of the first rank-4 input. ONNX does not record it, so it is told from the shape."""
    shapes = (graph.tensors[name].shape or () for name in graph.inputs)
    shape = next((shape for shape in shapes if len(shape) == 4), None)
    if shape is None:
        return "unknown"
    return "NHWC" if shape[3] in _PICTURE_CHANNELS and shape[1] not in _PICTURE_CHANNELS else "NCHW"


def _layout_note(declared: str, device: str | None) -> str:
    if device == BARRACUDA:
        return (
            "Barracuda takes and gives NHWC, whatever the file declares: new Tensor(1, height, width, channels, data), "
            "with the channels of each pixel together. Data in NCHW order runs without an error, and gives nonsense."
        )
    order = {"NCHW": ": one whole plane a channel", "NHWC": ": the channels of each pixel together"}
    return f"Feed each input as the file declares it{order.get(declared, '')}."


def _port(graph: Graph, name: str, channels_last: bool) -> Port:
    tensor = graph.tensors[name]
    shape: Dims | None = tensor.shape
    if channels_last and shape and len(shape) == 4:
        shape = (shape[0], shape[2], shape[3], shape[1])
    return Port(text(name), type_name(tensor.type), tensor.shape, shape)
