"""A model as ONNX for Unity, checked against what the importer reads correctly."""

import onnx

from edgekiln.devices.lint.graph import Graph, text
from edgekiln.devices.unity.barracuda import BarracudaWriter
from edgekiln.devices.unity.carried import UnsupportedError
from edgekiln.devices.unity.lint import BARRACUDA, SENTIS, check_unity
from edgekiln.devices.unity.sentis import SentisWriter
from edgekiln.errors import KilnError
from edgekiln.formats.onnx.carried import carried_graphs
from edgekiln.model.graph import Model
from edgekiln.model.rewrite import Rewrite


def to_unity_onnx(model: Model, device: str) -> tuple[onnx.ModelProto, list[Rewrite]]:
    """`device` is unity-barracuda or unity-sentis. What cannot be rewritten for it is refused by node."""
    try:
        return _write(model, device)
    except UnsupportedError as error:
        node = model.by_name.get(error.node)
        place = model.where(node) if node else ", ".join(filter(None, (model.source, text(error.node))))
        other = SENTIS if device == BARRACUDA and _sentis_takes(model) else "onnx"
        raise KilnError(
            f"{place}: {error}\nThis model cannot be built for {device}; `device: {other}` takes it."
        ) from None


def _write(model: Model, device: str) -> tuple[onnx.ModelProto, list[Rewrite]]:
    writer = BarracudaWriter(model) if device == BARRACUDA else SentisWriter(model)
    proto = writer.build()
    for finding in check_unity(Graph(proto), device):
        if finding.severity == "fault":
            scope, _, inner = (finding.node or "").partition("/")
            error = UnsupportedError(finding.problem)
            error.node = inner if scope in dict(carried_graphs(model)) else scope
            raise error
    return proto, writer.rewrites


def _sentis_takes(model: Model) -> bool:
    try:
        _write(model, SENTIS)
    except UnsupportedError:
        return False
    return True
