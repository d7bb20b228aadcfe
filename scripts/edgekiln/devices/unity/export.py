"""A model as ONNX for Unity, checked against what the importer reads correctly."""

import onnx

from edgekiln.devices.lint.graph import Graph
from edgekiln.devices.unity.barracuda import BarracudaWriter, barracuda_rewrites
from edgekiln.devices.unity.lint import BARRACUDA, check_unity
from edgekiln.errors import KilnError
from edgekiln.formats.onnx.writer import OnnxWriter
from edgekiln.model.graph import Model
from edgekiln.model.rewrite import Rewrite


def to_unity_onnx(model: Model, device: str) -> tuple[onnx.ModelProto, list[Rewrite]]:
    """`device` is unity-barracuda or unity-sentis. Sentis reads all that the plain writer makes."""
    if device == BARRACUDA:
        proto, rewrites = BarracudaWriter(model).build(), barracuda_rewrites(model)
    else:
        proto, rewrites = OnnxWriter(model).build(), []
    for finding in check_unity(Graph(proto), device):
        if finding.severity == "fault":
            node = model.by_name.get((finding.node or "").rpartition("/")[0])
            raise KilnError(
                f"{model.where(node) if node else model.source}: {finding.problem} "
                f"This model cannot be built for {device}; `device: onnx` takes it."
            )
    return proto, rewrites
