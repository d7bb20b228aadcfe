"""The sections of a cfg to a model, one layer at a time."""

from collections.abc import Callable, Sequence
from pathlib import PurePath

from edgekiln.errors import KilnError, did_you_mean
from edgekiln.model.graph import Model
from edgekiln.model.nodes import Shape
from edgekiln.runtime.tasks.detection.anchor import AnchorHead
from edgekiln.runtime.tasks.spec import Spec
from edgekiln.sources.darknet import filters, heads, joins
from edgekiln.sources.darknet.builder import Builder
from edgekiln.sources.darknet.cfg import Section
from edgekiln.sources.darknet.keys import REFUSED_SECTIONS, check_leftovers, refuse_unsupported
from edgekiln.sources.darknet.limits import MAX_SIDE
from edgekiln.sources.darknet.weights import Weights

Masks = Sequence[Sequence[int]]

LAYERS: dict[str, Callable[[Builder, Section], str]] = {
    "convolutional": filters.convolutional,
    "maxpool": filters.maxpool,
    "local_avgpool": filters.local_avgpool,
    "avgpool": filters.avgpool,
    "upsample": filters.upsample,
    "reorg": filters.reorg,
    "reorg3d": filters.reorg3d,
    "batchnorm": filters.batchnorm,
    "activation": filters.activation,
    "dropout": filters.dropout,
    "route": joins.route,
    "shortcut": joins.shortcut,
    "scale_channels": joins.scale_channels,
    "sam": joins.sam,
}
_LOSS_ONLY = "contrastive"


def build_model(
    sections: list[Section], weights: Weights, size: Sequence[int] | None = None, masks: Masks | None = None
) -> Model:
    """Build the model, with numbered labels. `size` (width, height) and `masks` (one a head) replace the cfg's."""
    net, *layers = sections
    head_sections = _check_sections(net, layers, masks)
    shape = _input_shape(net, size)
    build = Builder(shape, weights)
    found: list[AnchorHead] = []
    for section in layers:
        if section.kind in heads.KINDS:
            head = heads.read_head(build, section, masks[len(found)] if masks else None)
            if any(head.output == other.output for other in found):
                raise section.error(f"[{section.kind}] decodes the same layer as an earlier head.")
            found.append(head)
        build.layers.append(LAYERS[section.kind](build, section) if section.kind in LAYERS else None)
        if section.kind != _LOSS_ONLY:
            check_leftovers(section)
    labels = tuple(f"class {index}" for index in range(heads.read_classes(head_sections[0])))
    # Darknet takes the overlap test from the last head alone.
    nms = heads.read_nms(head_sections[-1])
    spec = Spec(shape.width, shape.height, shape.channels, labels, tuple(found), net.flag("letter_box"), *nms)
    model = Model((), spec, PurePath(net.file).name).with_nodes(build.nodes.values())
    for name, error in build.refused_if_used.items():
        if name in model.by_name:
            raise error
    return model


def _check_sections(net: Section, layers: list[Section], masks: Masks | None) -> list[Section]:
    """Refuse what cannot be converted before any detail is looked at. Return the heads."""
    known = [*LAYERS, *heads.KINDS, _LOSS_ONLY]
    for section in layers:
        if section.kind not in known:
            reason = REFUSED_SECTIONS.get(section.kind) or did_you_mean(section.kind, known).strip()
            raise section.error(f"[{section.kind}] is not supported here. {reason}".strip())
    for section in layers:
        refuse_unsupported(section)
    found = [section for section in layers if section.kind in heads.KINDS]
    if not found:
        raise KilnError(f"{net.file} has no [yolo], [Gaussian_yolo] or [region] section, so it is not a detector.")
    classes = heads.read_classes(found[0])
    for section in found:
        if heads.read_classes(section) != classes:
            raise section.error(
                f"classes={heads.read_classes(section)}, but the head at line {found[0].line} has {classes}. "
                "Set it in every head.",
                "classes",
            )
    if masks and len(masks) != len(found):
        raise KilnError(f"`masks` has {len(masks)} lists, but {net.file} has {len(found)} heads. Give one for each.")
    return found


def _input_shape(net: Section, size: Sequence[int] | None) -> Shape:
    for key in ("width", "height", "channels"):
        if key not in net.options and (key == "channels" or not size):
            slip = next((other for other in net.options if did_you_mean(key, [other], 0.8)), None)
            hint = f" Darknet does not read {slip}= as that: write {key}=, in lower case." if slip else " Add it."
            raise net.error(f"[net] has no {key}=.{hint}", slip)
    channels = net.integer("channels", 3)
    if channels not in (1, 3):
        raise net.error(f"channels={channels}, but only grey (1) and RGB (3) inputs are supported.", "channels")
    width, height = size or (net.integer("width", 0, 1, MAX_SIDE), net.integer("height", 0, 1, MAX_SIDE))
    if not (1 <= width <= MAX_SIDE and 1 <= height <= MAX_SIDE):
        raise KilnError(f"`size` is {width}x{height}, but each side must be from 1 to {MAX_SIDE:,}.")
    return Shape(channels, height, width)
