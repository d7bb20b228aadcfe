"""Tells which output of a quantized graph is which head."""

from math import prod
from statistics import fmean

from edgekiln.errors import KilnError
from edgekiln.model.nodes import Shape
from edgekiln.runtime.tasks.classification import ClassHead
from edgekiln.runtime.tasks.decoders import Decoder
from edgekiln.runtime.tasks.detection.anchor import AnchorHead, anchor_heads
from edgekiln.runtime.tasks.detection.anchor_free import DistanceHead, YoloxHead
from edgekiln.runtime.tasks.spec import Spec
from edgekiln.runtime.tasks.tensors import TensorHead

_HINT = "Are they of the same model?"


def match_heads(outputs: dict[str, Shape], source: Shape, spec: Spec | None) -> Spec:
    """The spec, with the graph's name for each head."""
    if spec is None:
        return Spec(source.width, source.height, source.channels, (), tuple(AnchorHead(name, ()) for name in outputs))
    expected = Shape(spec.channels, spec.height, spec.width)
    if source != expected:
        raise KilnError(f"Its input is {source}, but the model's is {expected}. {_HINT}")
    if not all(isinstance(head, AnchorHead) for head in spec.heads):
        return _match_by_name(outputs, spec)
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


def _match_by_name(outputs: dict[str, Shape], spec: Spec) -> Spec:
    """Shapes cannot tell these heads' tensors apart: with 64 classes, YOLOv8's boxes and scores have the same."""
    if set(spec.tensors) != set(outputs):
        raise KilnError(f"Its outputs are {', '.join(outputs)}, but the model's are {', '.join(spec.tensors)}. {_HINT}")
    for head in spec.heads:
        if not _fits(head, [outputs[name] for name in head.tensors], len(spec.labels)):
            found = ", ".join(f"{name} of {outputs[name]}" for name in head.tensors)
            raise KilnError(f"Its outputs have shapes that the model's {head.kind} head cannot read: {found}. {_HINT}")
    return spec


def _fits(head: Decoder, shapes: list[Shape], classes: int) -> bool:
    channels = [shape.channels for shape in shapes]
    match head:
        case DistanceHead():
            return channels == [4 * head.bins, classes]
        case YoloxHead():
            return channels == [4, 1, classes]
        case TensorHead():
            return prod(shapes[0]) == prod(head.shape)
        case ClassHead():
            return prod(shapes[0]) == classes
    return True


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
