"""The sections that say how an output is decoded: [yolo], [Gaussian_yolo] and [region]."""

from collections.abc import Sequence

from edgekiln.model.graph import INPUT
from edgekiln.runtime.tasks.detection.anchor import AnchorHead
from edgekiln.sources.darknet.builder import Builder
from edgekiln.sources.darknet.cfg import Section
from edgekiln.sources.darknet.limits import MAX_CHANNELS

KINDS = {"yolo": "yolo", "Gaussian_yolo": "gaussian", "region": "region"}
_DEFAULT_ANCHOR = 0.5


def read_classes(section: Section) -> int:
    return section.integer("classes", 20, 1, MAX_CHANNELS)


def read_head(build: Builder, section: Section, mask: Sequence[int] | None) -> AnchorHead:
    """Read a head that decodes the previous layer. `mask` replaces the section's own."""
    output = build.previous(section)
    if output == INPUT:
        raise section.error(f"[{section.kind}] must follow a convolution.")
    shape, kind = build.shapes[output], KINDS[section.kind]
    anchors = _anchors(section)
    if kind == "region":
        section.integer("coords", 4, 4, 4)
        across, down = build.shapes[INPUT].width / shape.width, build.shapes[INPUT].height / shape.height
        in_pixels = tuple((width * across, height * down) for width, height in _masked(section, anchors, mask or []))
        head = AnchorHead(output, in_pixels, kind, softmax=section.flag("softmax"))
    else:
        own_mask = section.integers("mask")
        head = AnchorHead(output, _masked(section, anchors, mask or own_mask), kind, section.number("scale_x_y", 1))
        if kind == "yolo":
            head = head._replace(new_coords=section.flag("new_coords"))
        elif section.text("yolo_point", "center") != "center":
            raise section.error("only yolo_point=center is supported.", "yolo_point")
        read_nms(section)
    classes = read_classes(section)
    needed = len(head.anchors) * (classes + head.box_fields + 1)
    if shape.channels != needed:
        raise section.error(
            f"[{section.kind}] has classes={classes} and {len(head.anchors)} anchors, so it needs filters={needed} in "
            f"the convolution before it. The layer at line {build.nodes[output].line} gives {shape.channels}.",
            "classes",
        )
    return head


def read_nms(section: Section) -> tuple[str, float]:
    """The overlap test and its exponent. Darknet's `greedynms` is not plain IoU."""
    kind, beta = section.text("nms_kind", "default"), section.number("beta_nms", 0.6)
    tests = {"default": ("iou", 0.6), "cornersnms": ("iou", 0.6), "greedynms": ("diou", 0.6), "diounms": ("diou", beta)}
    if kind not in tests:
        section.warn(f"nms_kind={kind} is none of {', '.join(tests)}, so it is the default, as in Darknet.", "nms_kind")
    return tests.get(kind, tests["default"])


def _anchors(section: Section) -> list[tuple[float, float]]:
    count, values = section.integer("num", 1, 1, MAX_CHANNELS), section.numbers("anchors")
    if min(values, default=0) < 0:
        raise section.error(f"anchors= has {min(values):g}, but a width or a height cannot be negative.", "anchors")
    if len(values) < 2 * count:
        lack = f"num={count} needs {2 * count} numbers in anchors=, and it has {len(values)}."
        section.warn(f"{lack} Darknet takes {_DEFAULT_ANCHOR} for the rest, and so does edgekiln.", "anchors")
        values += [_DEFAULT_ANCHOR] * (2 * count - len(values))
    return list(zip(values[0 : 2 * count : 2], values[1 : 2 * count : 2], strict=True))


def _masked(
    section: Section, anchors: list[tuple[float, float]], mask: Sequence[int]
) -> tuple[tuple[float, float], ...]:
    if not all(0 <= index < len(anchors) for index in mask):
        listed = ",".join(map(str, mask))
        raise section.error(f"the mask is {listed}, but num={len(anchors)} allows 0 to {len(anchors) - 1}.", "mask")
    return tuple(anchors[index] for index in mask) or tuple(anchors)
