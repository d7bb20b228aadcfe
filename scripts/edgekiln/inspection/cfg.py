"""A Darknet cfg, and whether it fits a DPU. No weights are needed."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path

from edgekiln.devices.vitis.dpu import Dpu
from edgekiln.devices.vitis.prepare import library_can_decode, prepare
from edgekiln.errors import KilnError
from edgekiln.inspection.description import Description, dimensions
from edgekiln.model.activations import MISH, SWISH
from edgekiln.model.graph import Model
from edgekiln.runtime.tasks.detection.anchor import anchor_heads
from edgekiln.sources.darknet.cfg import parse_cfg
from edgekiln.sources.darknet.network import build_model
from edgekiln.sources.darknet.weights import WeightCounter

_HEADER_BYTES = 20  # 16 in files from before Darknet 0.2


def describe_cfg(path: Path, size: Sequence[int] | None, dpu: Dpu | None, list_layers: bool) -> Description:
    sections, weights = parse_cfg(path), WeightCounter()
    model = build_model(sections, weights, size)
    spec, kinds = model.spec, Counter(section.kind for section in sections[1:])
    weight_bytes = _HEADER_BYTES + 4 * weights.count
    heads = [head._asdict() | {"shape": model.shapes[head.output]} for head in anchor_heads(spec)]
    layers = [
        {
            "name": node.name,
            "line": node.line,
            "kind": type(node).__name__,
            "activation": node.activation.kind,
            "shape": model.shapes[node.name],
        }
        for node in model.nodes
    ]
    facts = {
        **{key: getattr(spec, key) for key in ("width", "height", "channels", "letterbox")},
        "classes": len(spec.labels),
        "sections": kinds,
        "parameters": model.parameters,
        "operations": model.operations,
        "weight_bytes": weight_bytes,
        "heads": heads,
        "layers": layers,
    }
    fit = "letterboxed" if spec.letterbox else "stretched"
    description = Description(
        facts,
        [
            ("Input", f"{spec.width} x {spec.height}, {'RGB' if spec.channels == 3 else 'grey'}, {fit}"),
            ("Classes", len(spec.labels)),
            ("Layers", f"{kinds.total()}: " + ", ".join(f"{count} {kind}" for kind, count in kinds.most_common())),
            ("Activations", ", ".join(sorted({node.activation.kind for node in model.nodes}))),
            ("Parameters", f"{model.parameters:,}"),
            ("Operations", f"{model.operations:,} a picture"),
            ("Weights file", f"{weight_bytes:,} bytes, or 4 fewer from a Darknet before 0.2"),
        ],
    )
    description.tables["Head", "Kind", "C x H x W", "scale_x_y", "Anchors"] = [
        (head.output, head.kind, dimensions(model.shapes[head.output]), f"{head.scale_x_y:g}", _pairs(head.anchors))
        for head in anchor_heads(spec)
    ]
    if list_layers:
        rows = ({**layer, "shape": dimensions(model.shapes[str(layer["name"])])} for layer in layers)
        description.tables["Layer", "Line", "Kind", "Activation", "C x H x W"] = [list(row.values()) for row in rows]
    if dpu:
        _add_fit(description, model, dpu)
    return description


def _pairs(anchors: Sequence[tuple[float, float]]) -> str:
    return "  ".join(f"{width:g},{height:g}" for width, height in anchors)


def _add_fit(description: Description, model: Model, dpu: Dpu) -> None:
    """By the very preparation that a build makes, with its default for Mish."""
    facts = description.facts["dpu"] = {"name": dpu.name, "fingerprint": hex(dpu.fingerprint), "fits": False}
    try:
        prepared, rewrites = prepare(model, dpu, replace_mish="hard_swish")
    except KilnError as error:
        description.faults.append(str(error))
        return
    no_prototxt = library_can_decode(prepared.spec)
    facts |= {"fits": True, "operations": prepared.operations, "no_prototxt": no_prototxt}
    facts["rewrites"] = [asdict(rewrite) for rewrite in rewrites]
    changes = [rewrite.summary for rewrite in rewrites]
    if any(node.activation in (MISH, SWISH) for node in prepared.nodes):
        changes.append("Mish and Swish will be refitted to hard-swish, which costs some accuracy.")
    if no_prototxt:
        changes.append(f"The bundle will have no prototxt: {no_prototxt}")
    verdict = f"It fits {dpu}, with {prepared.operations:,} operations a picture."
    description.notes.append("\n  ".join([verdict, *changes]))
