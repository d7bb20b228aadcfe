"""Tells which output of a quantized graph is which head."""

from statistics import fmean

from edgekiln.errors import KilnError
from edgekiln.model.nodes import Shape
from edgekiln.runtime.tasks.detection.anchor import AnchorHead, anchor_heads
from edgekiln.runtime.tasks.spec import Spec

_HINT = "Are they of the same model?"


def match_heads(outputs: dict[str, Shape], source: Shape, spec: Spec | None) -> Spec:
    """The spec, with the graph's name for each head."""
    if spec is None:
        return Spec(source.width, source.height, source.channels, (), tuple(AnchorHead(name, ()) for name in outputs))
    expected = Shape(spec.channels, spec.height, spec.width)
    if source != expected:
        raise KilnError(f"Its input is {source}, but the model's is {expected}. {_HINT}")
    channels = [len(head.anchors) * (head.box_fields + 1 + len(spec.labels)) for head in anchor_heads(spec)]
    if sorted(channels) == sorted(shape.channels for shape in outputs.values()):
        names = [head.output for head in anchor_heads(spec)]
        names = names if set(names) == set(outputs) else _by_shape(outputs, anchor_heads(spec), channels)
        if channels == [outputs[name].channels for name in names]:
            heads = (head._replace(output=name) for head, name in zip(anchor_heads(spec), names, strict=True))
            return spec._replace(heads=tuple(heads))
    raise KilnError(
        f"Its outputs are {', '.join(map(str, outputs.values()))}, but the model's heads have "
        f"{', '.join(map(str, channels))} channels. {_HINT}"
    )


def _by_shape(outputs: dict[str, Shape], heads: list[AnchorHead], channels: list[int]) -> list[str]:
    """A spec has no grid sizes. Among heads with equal channels, the larger anchors go with the coarser grid."""
    if len(set(outputs.values())) < len(outputs):
        raise KilnError(
            f"Its outputs {', '.join(outputs)} have other names than the model's heads, and their shapes do not tell "
            f"them apart. {_HINT}"
        )
    areas = [fmean(width * height for width, height in head.anchors) for head in heads]
    ranked_heads = sorted(range(len(heads)), key=lambda index: (channels[index], -areas[index]))
    names = dict(zip(ranked_heads, sorted(outputs, key=outputs.__getitem__), strict=True))
    return [names[index] for index in range(len(heads))]
