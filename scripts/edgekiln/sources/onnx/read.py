"""An ONNX file to a model: load, simplify, recognise, lift and prove."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

import numpy as np
import onnx
import onnx_ir as ir
from onnx import TensorProto

from edgekiln.errors import KilnError
from edgekiln.model.graph import Model
from edgekiln.model.nodes import Conv, ConvTranspose, Opaque
from edgekiln.runtime.tasks.spec import Spec
from edgekiln.sources.names import read_names
from edgekiln.sources.onnx import families
from edgekiln.sources.onnx.carry import needs_batch_axis
from edgekiln.sources.onnx.ends import classifier_ends, detector_ends, tensor_ends
from edgekiln.sources.onnx.lift import find_body, find_cut, lift, lift_last_activations
from edgekiln.sources.onnx.load import all_tensors, load
from edgekiln.sources.onnx.metadata import Metadata, read_metadata
from edgekiln.sources.onnx.original import Original
from edgekiln.sources.onnx.plan import InputSettings
from edgekiln.sources.onnx.port import Port, find_port
from edgekiln.sources.onnx.proof import prove
from edgekiln.sources.onnx.recognition import Recognition, recognise
from edgekiln.sources.onnx.resizing import choose_sizes, resized
from edgekiln.sources.onnx.simplify import simplify
from edgekiln.sources.onnx.training import to_inference_mode
from edgekiln.sources.onnx.values import dims, feeding
from edgekiln.text import shortened

_FEW_BYTES = 1_000_000
log = logging.getLogger(__name__)


class Imported(NamedTuple):
    model: Model
    description: str  # one sentence on what we take the file for
    original: onnx.ModelProto  # the gates' reference


def read_model(
    path: Path,
    names: Path | None = None,
    *,
    size: Sequence[int] | None = None,
    task: str | None = None,
    given: InputSettings | None = None,
    shown: Mapping[str, str] | None = None,
    external: Mapping[str, Path] | None = None,
) -> Imported:
    """Read any image model. `shown` gives the names by which messages call the `onnx` and `names` files."""
    called, given = {"onnx": str(path), "names": str(names), **(shown or {})}, given or InputSettings()
    name = called["onnx"]
    proto = load(path, name, external)
    metadata, port = read_metadata(proto), find_port(proto, name, gray=given.color == "gray")
    if training := to_inference_mode(proto):
        log.warning(
            "%s was exported in training mode. Its batch-norm and dropout (%s) were put into inference mode, so its "
            "results differ from the file's in onnxruntime. The gates compare with this form.",
            name,
            shortened(training, 3),
        )
    own_size, wanted_size = choose_sizes(port, size, metadata, name)
    graph = simplify(proto, port, own_size, name)
    found = recognise(graph, own_size, task, metadata, has_names=names is not None, name=name)
    labels = _labels(found.classes, names, called, metadata)
    file = _File(proto, name, port, metadata, given, labels)
    model = file.lifted(graph, found, own_size)
    if wanted_size != own_size:
        file, model = file.at_size(graph, found, model, wanted_size)
    _warn_of_float(model)
    return Imported(model, found.description, file.proto)


@dataclass(frozen=True)
class _File:
    """The user's file, and all that is known of it apart from its graph."""

    proto: onnx.ModelProto
    name: str
    port: Port
    metadata: Metadata
    given: InputSettings
    labels: tuple[str, ...]

    def lifted(self, graph: ir.Model, found: Recognition, size: tuple[int, int]) -> Model:
        normalization = families.normalization(found.family, self.given, self.port, self.name)
        outputs = {str(value.name): not needs_batch_axis(value) for value in graph.graph.outputs}
        body = feeding([found.scores.logits], lambda _: False)[0] if found.scores else find_body(graph.graph)
        builder, layout = lift(graph, body, normalization, self.name), None
        if found.heads:
            ends, layout = detector_ends(builder, found.heads), found.layout
            outputs = {name: outputs[name] for name in layout.tensors} if layout else outputs
        elif found.scores:
            ends = classifier_ends(builder, found.scores)
        else:
            lift_last_activations(builder, find_cut(graph.graph, body))
            ends = tensor_ends(builder)
        in_file = {name for node in self.proto.graph.node for name in node.output}
        original = Original(
            self.port,
            normalization,
            is_half=any(tensor.data_type == TensorProto.FLOAT16 for tensor in all_tensors(self.proto)),
            outputs=outputs,
            taps={
                name: str(value.name)
                for name, value in ends.values.items()
                if value.name in in_file and not needs_batch_axis(value)
            },
            layout=layout.to_json() if layout else None,
            is_logits=bool(found.scores and found.scores.squash in (None, "LogSoftmax")),
        )
        fields = families.fitting(found.family, self.given) | found.decoding
        spec = Spec(*size, self.port.channels, self.labels, ends.heads, **fields)
        model = Model(tuple(ends.nodes), spec, self.name, ends.tail, self.metadata.license, original.to_json())
        _check_weights(model)
        prove(model, self.proto)
        return model

    def at_size(
        self, graph: ir.Model, found: Recognition, model: Model, size: tuple[int, int]
    ) -> tuple["_File", Model]:
        """A detector's tail holds grids of its own size, so the file is cut at its heads, which have been proved."""
        values, old = ir.convenience.create_value_mapping(graph.graph), model.spec
        ends = [values[name] for head in found.heads for name in head.tensors] or list(graph.graph.outputs)
        stride = max((old.width // (dims(value) or ())[3] for value in ends), default=1) if found.heads else 1
        if size[0] % stride or size[1] % stride:
            raise KilnError(
                f"{self.name} cannot have the size {size[0]}x{size[1]}: each side must be a multiple of {stride}."
            )
        file = replace(self, proto=resized(self.proto, graph, ends, self.port, size, self.name))
        graph = simplify(file.proto, self.port, size, self.name)
        return file, file.lifted(graph, found.in_graph(graph), size)


def _labels(classes: int, names: Path | None, called: Mapping[str, str], metadata: Metadata) -> tuple[str, ...]:
    if names and classes:
        return read_names(names, called["names"], classes, f"{called['onnx']} has {classes} classes")
    if classes and metadata.names and len(metadata.names) != classes:
        log.warning(
            "%s has %d classes, but its metadata names %d, so they are numbered. Give the model its `names`.",
            *(called["onnx"], classes, len(metadata.names)),
        )
    return metadata.names if len(metadata.names) == classes else tuple(f"class {index}" for index in range(classes))


def _check_weights(model: Model) -> None:
    for node in model.nodes:
        if isinstance(node, Conv | ConvTranspose) and not (
            np.isfinite(node.weight).all() and np.isfinite(node.bias).all()
        ):
            raise KilnError(f"{model.where(node)}: its weights hold NaN or infinity. Give a run that converged.")


def _warn_of_float(model: Model) -> None:
    carried = sum(len(node.onnx) for node in model.nodes if isinstance(node, Opaque))
    if carried + len(model.tail.onnx if model.tail else b"") > max(4 * model.parameters, _FEW_BYTES):
        log.warning(
            "%s has most of its weights outside convolutions, as a transformer does. Those layers stay in float32, so "
            "fp16 and INT8 will gain little.",
            model.source,
        )
