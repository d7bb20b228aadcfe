"""A Darknet cfg, and whether it fits a DPU. No weights are needed."""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from edgekiln.devices.vitis.dpu import Dpu
from edgekiln.inspection.description import Description, dimensions
from edgekiln.inspection.fit import add_fit
from edgekiln.inspection.layers import add_layers
from edgekiln.runtime.tasks.detection.anchor import anchor_heads
from edgekiln.sources.darknet.cfg import parse_cfg
from edgekiln.sources.darknet.network import build_model
from edgekiln.sources.darknet.weights import WeightCounter

_HEADER_BYTES = 20  # 16 in files from before Darknet 0.2


def describe_cfg(
    path: Path, size: Sequence[int] | None, dpu: Dpu | None, list_layers: bool, board: str | None = None
) -> Description:
    sections, weights = parse_cfg(path), WeightCounter()
    model = build_model(sections, weights, size)
    spec, kinds = model.spec, Counter(section.kind for section in sections[1:])
    weight_bytes = _HEADER_BYTES + 4 * weights.count
    heads = [head._asdict() | {"shape": model.shapes[head.output]} for head in anchor_heads(spec)]
    facts = {
        **{key: getattr(spec, key) for key in ("width", "height", "channels", "letterbox")},
        "classes": len(spec.labels),
        "sections": kinds,
        "parameters": model.parameters,
        "operations": model.operations,
        "weight_bytes": weight_bytes,
        "heads": heads,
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
    add_layers(description, model, list_layers)
    if dpu:
        add_fit(description, model, dpu, board)
    return description


def _pairs(anchors: Sequence[tuple[float, float]]) -> str:
    return "  ".join(f"{width:g},{height:g}" for width, height in anchors)
