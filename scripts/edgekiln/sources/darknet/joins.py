"""Layers that read earlier layers: route, shortcut and the two products."""

import numpy as np

from edgekiln.model.activations import LINEAR, MISH, SWISH, Activation
from edgekiln.model.nodes import Activate, Add, Concat, Mul, Shape, Slice
from edgekiln.runtime.arrays import Array
from edgekiln.sources.darknet.builder import Builder
from edgekiln.sources.darknet.cfg import Section
from edgekiln.sources.darknet.filters import each_channel, read_activation


def route(build: Builder, section: Section) -> str:
    sources = build.listed(section, "layers")
    _check_same_map(build, section, sources, "layers")
    groups = section.integer("groups", 1, 1)
    group = section.integer("group_id", 0, 0, groups - 1)
    if groups > 1:
        for index, source in enumerate(sources):
            share, rest = divmod(build.shapes[source].channels, groups)
            if rest:
                raise section.error(
                    f"groups={groups} does not divide the channels of {build.shapes[source]}.", "groups"
                )
            part = f"part{index}" if len(sources) > 1 else ""
            sources[index] = _channels(build, section, part, source, group * share, (group + 1) * share)
    return sources[0] if len(sources) == 1 else build.add(section, Concat(name=build.name(), inputs=tuple(sources)))


def shortcut(build: Builder, section: Section) -> str:
    sources = [build.previous(section), *build.listed(section, "from")]
    _check_same_map(build, section, sources, "from")
    activation = read_activation(section, "linear")
    channels = build.shapes[sources[0]].channels
    mix = _mix(build, section, len(sources), channels)
    for index, source in enumerate(sources):
        width = min(build.shapes[source].channels, channels)
        source = _channels(build, section, f"cut{index}", source, 0, width)
        if mix is not None:
            gains = mix[index, :width].reshape(-1, 1, 1, 1)
            source = build.add(section, each_channel(build, build.name(f"weighted{index}"), source, gains))
        sources[index] = source
    total = sources[0]
    for index, source in enumerate(sources[1:-1]):
        total = _add(build, section, f"sum{index}", total, source, LINEAR)
    return _add(build, section, "", total, sources[-1], activation)


def _add(build: Builder, section: Section, part: str, total: str, other: str, activation: Activation) -> str:
    """Add to as many of the first channels as `other` has."""
    width, channels = build.shapes[other].channels, build.shapes[total].channels
    if width == channels:
        return build.add(section, Add(name=build.name(part), inputs=(total, other), activation=activation))
    first = _channels(build, section, f"{part}first", total, 0, width)
    first = _add(build, section, f"{part}added", first, other, activation)
    rest = _channels(build, section, f"{part}rest", total, width, channels)
    if activation != LINEAR:
        rest = build.add(section, Activate(name=build.name(f"{part}activated"), inputs=(rest,), activation=activation))
    return build.add(section, Concat(name=build.name(part), inputs=(first, rest)))


def _mix(build: Builder, section: Section, count: int, channels: int) -> Array | None:
    """A weighted shortcut's gain for each input and channel."""
    kind, normalization = section.text("weights_type", "none"), section.text("weights_normalization", "none")
    if kind == "none":
        return None
    if kind not in ("per_feature", "per_layer", "per_channel"):
        raise section.error(f"weights_type={kind} must be none, per_feature or per_channel.", "weights_type")
    mix = build.weights.take(section, "mix", count, channels if kind == "per_channel" else 1).astype(np.float64)
    if normalization == "softmax":
        mix = np.exp(mix - mix.max(axis=0))
    elif normalization in ("relu", "avg_relu"):
        mix = np.maximum(mix, 0.001)  # the floor that Darknet uses when it prepares a network for detection
    else:
        raise section.error(
            "a weighted [shortcut] needs weights_normalization=relu or softmax.", "weights_normalization"
        )
    return np.broadcast_to(mix / (mix.sum(axis=0) + 1e-4), (count, channels))


def scale_channels(build: Builder, section: Section) -> str:
    source = _single_from(build, section)
    shape = build.shapes[source]
    expected = shape._replace(channels=1) if section.flag("scale_wh") else Shape(shape.channels, 1, 1)
    return _product(build, section, source, expected)


def sam(build: Builder, section: Section) -> str:
    source = _single_from(build, section)
    return _product(build, section, source, build.shapes[source])


def _single_from(build: Builder, section: Section) -> str:
    sources = build.listed(section, "from")
    if len(sources) > 1:
        raise section.error(f"[{section.kind}] takes one layer in from=.", "from")
    return sources[0]


def _product(build: Builder, section: Section, source: str, expected: Shape) -> str:
    gain = build.previous(section)
    if build.shapes[gain] != expected:
        raise section.error(
            f"[{section.kind}] needs {expected} from the layer before it, and gets {build.shapes[gain]}."
        )
    activation = read_activation(section, "linear")
    if activation in (MISH, SWISH):
        raise section.error(f"Darknet does not apply {activation.kind} in [{section.kind}].", "activation")
    return build.add(section, Mul(name=build.name(), inputs=(source, gain), activation=activation))


def _channels(build: Builder, section: Section, part: str, source: str, start: int, stop: int) -> str:
    if stop - start == build.shapes[source].channels:
        return source
    return build.add(section, Slice(name=build.name(part), inputs=(source,), start=start, stop=stop))


def _check_same_map(build: Builder, section: Section, sources: list[str], key: str) -> None:
    shapes = [build.shapes[source] for source in sources]
    if len({shape[1:] for shape in shapes}) > 1:
        raise section.error(
            f"[{section.kind}] joins maps of different sizes: {' and '.join(map(str, shapes))}. Check {key}=, and that "
            "the input's width and height are multiples of the network's stride, which is usually 32.",
            key,
        )
