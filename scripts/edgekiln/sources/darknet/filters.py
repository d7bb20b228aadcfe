"""Layers that read the previous layer alone: convolutions, pools and resampling.

Rare ones become plain convolutions with fixed weights, so that no later step needs to know them.
"""

from dataclasses import replace

import numpy as np

from edgekiln.errors import did_you_mean
from edgekiln.model.activations import LEAKY, LINEAR, LOGISTIC, MISH, RELU, RELU6, SWISH, TANH, Activation
from edgekiln.model.nodes import Activate, Conv, GlobalAvgPool, MaxPool, Pads, Reorg, Upsample
from edgekiln.runtime.arrays import Array
from edgekiln.sources.darknet.builder import Builder
from edgekiln.sources.darknet.cfg import Section
from edgekiln.sources.darknet.limits import MAX_CHANNELS, MAX_KERNEL, MAX_LAYERS, MAX_PARAMETERS
from edgekiln.sources.darknet.weights import BATCH_NORM_EPSILON

_ACTIVATIONS = {each.kind: each for each in (LINEAR, LEAKY, RELU, RELU6, LOGISTIC, TANH, MISH, SWISH)} | {
    "revleaky": LEAKY,
    "relie": Activation("leaky", 0.01),
}


def read_activation(section: Section, default: str) -> Activation:
    name = section.text("activation", default)
    if name not in _ACTIVATIONS:
        raise section.error(
            f"activation={name} is not supported.{did_you_mean(name, _ACTIVATIONS)} "
            f"These are: {', '.join(sorted(_ACTIVATIONS))}.",
            "activation",
        )
    return _ACTIVATIONS[name]


def each_channel(build: Builder, name: str, source: str, kernel: Array) -> Conv:
    """A depthwise convolution with a fixed kernel: one for all channels, or one for each."""
    channels = build.shapes[source].channels
    weight = np.broadcast_to(kernel, (channels, 1, *kernel.shape[-2:])).astype(np.float32)
    return Conv(name=name, inputs=(source,), weight=weight, bias=np.zeros(channels, np.float32), groups=channels)


def convolutional(build: Builder, section: Section) -> str:
    source = build.previous(section)
    channels = build.shapes[source].channels
    filters = section.integer("filters", 1, 1, MAX_CHANNELS)
    size = section.integer("size", 1, 1, MAX_KERNEL)
    groups = max(section.integer("groups", 1), 1)
    if channels % groups or filters % groups:
        raise section.error(f"groups={groups} must divide the {channels} inputs and the {filters} filters.", "groups")
    dilation = section.integer("dilation", 1, 1, MAX_KERNEL)
    dilation = dilation if size > 1 else 1
    padding = section.integer("padding", 0, 0, MAX_KERNEL)
    padding = size // 2 if section.flag("pad") else padding
    if dilation > 1 and 2 * padding != size - 1:
        raise section.error(
            "Darknet computes a dilated convolution correctly only with an odd size and pad=1.", "dilation"
        )
    stride, blur = _stride(section), section.integer("antialiasing", 0)
    weight, bias = _parameters(build, section, (filters, channels // groups, size, size))
    conv = Conv(
        name=build.name("sharp" if blur else ""),
        inputs=(source,),
        weight=weight,
        bias=bias,
        stride=(1, 1) if blur else stride,
        pads=Pads(*[padding * dilation] * 4),
        groups=groups,
        dilation=dilation,
        activation=read_activation(section, "logistic"),
    )
    build.shareable[len(build.layers)] = conv
    return _blurred(build, section, build.add(section, conv), blur, stride)


def _parameters(build: Builder, section: Section, shape: tuple[int, int, int, int]) -> tuple[Array, Array]:
    normalized = section.flag("batch_normalize") | section.flag("cbn")
    flipped = section.flag("flipped")
    if "share_index" in section.options:
        index = build.index(section, section.integer("share_index", 0, -MAX_LAYERS), "share_index")
        lender = build.shareable.get(index)
        if not isinstance(lender, Conv) or lender.weight.shape != shape:
            raise section.error(f"layer {index} is not a convolution with this one's filters and size.", "share_index")
        return lender.weight, lender.bias
    gain, bias = (
        _batch_norm(build, section, shape[0]) if normalized else (None, build.weights.take(section, "bias", shape[0]))
    )
    weight = build.weights.take(section, "kernel", *shape)
    if not weight.flags.writeable:  # only counted
        return weight, bias
    if flipped:
        weight = np.ascontiguousarray(weight.reshape(-1, shape[0]).T).reshape(shape)
    if gain is not None:
        with np.errstate(over="ignore"):
            weight *= gain[:, None, None, None]
    return weight, bias


def _batch_norm(build: Builder, section: Section, channels: int) -> tuple[Array, Array]:
    """Read batch-norm's four arrays, and return the gain and the bias that they come to."""
    bias, scale, mean, variance = (
        build.weights.take(section, what, channels).astype(np.float64) for what in ("bias", "scale", "mean", "variance")
    )
    gain = scale / np.sqrt(variance + BATCH_NORM_EPSILON)
    with np.errstate(over="ignore"):
        return gain.astype(np.float32), (bias - gain * mean).astype(np.float32)


def _stride(section: Section) -> tuple[int, int]:
    stride = section.integer("stride", 1, 1, MAX_KERNEL)
    return section.integer("stride_y", stride, 1, MAX_KERNEL), section.integer("stride_x", stride, 1, MAX_KERNEL)


def _blurred(build: Builder, section: Section, source: str, kind: int, stride: tuple[int, int]) -> str:
    """Antialiasing: a fixed blur that takes over the layer's stride."""
    if not kind:
        return source
    kernel = np.full((2, 2), 0.25) if kind == 2 else np.outer([1, 2, 1], [1, 2, 1]) / 16
    blur = each_channel(build, build.name(), source, kernel)
    return build.add(section, replace(blur, stride=stride, pads=Pads(*[0 if kind == 2 else 1] * 4)))


def _pool(build: Builder, section: Section, name: str, stride: tuple[int, int]) -> MaxPool:
    source = build.previous(section)
    size = section.integer("size", section.integer("stride", 1), 1, MAX_KERNEL)
    padding = section.integer("padding", size - 1, 0, 2 * size - 2)  # the total of both sides
    before, after = padding // 2, padding - padding // 2
    pool = MaxPool(name=name, inputs=(source,), size=size, stride=stride, pads=Pads(before, before, after, after))
    return replace(pool, pads=pool.used_pads(build.shapes[source]))


def maxpool(build: Builder, section: Section) -> str:
    stride, blur = _stride(section), section.integer("antialiasing", 0)
    pool = _pool(build, section, build.name("sharp" if blur else ""), (1, 1) if blur else stride)
    return _blurred(build, section, build.add(section, pool), blur, stride)


def local_avgpool(build: Builder, section: Section) -> str:
    pool = _pool(build, section, build.name(), _stride(section))
    if any(pool.pads):
        build.refused_if_used[pool.name] = section.error(
            "[local_avgpool] is supported only where no window hangs over the edge of the map."
        )
    mean = each_channel(build, pool.name, pool.inputs[0], np.full(pool.span, pool.size**-2.0))
    return build.add(section, replace(mean, stride=pool.stride, pads=pool.pads))


def avgpool(build: Builder, section: Section) -> str:
    return build.add(section, GlobalAvgPool(name=build.name(), inputs=(build.previous(section),)))


def upsample(build: Builder, section: Section) -> str:
    source = build.previous(section)
    stride, scale = section.integer("stride", 2, -MAX_KERNEL, MAX_KERNEL), section.number("scale", 1)
    if stride == 0:
        raise section.error("stride=0, but it must be 1 or more, or negative to shrink the map.", "stride")
    if stride < 0:
        _check_divides(build, section, source, -stride)
        total = each_channel(build, build.name(), source, np.full((-stride, -stride), scale))
        return build.add(section, replace(total, stride=(-stride, -stride)))
    if scale != 1:
        source = build.add(section, each_channel(build, build.name("scaled"), source, np.full((1, 1), scale)))
    return build.add(section, Upsample(name=build.name(), inputs=(source,), factor=stride))


def _check_divides(build: Builder, section: Section, source: str, stride: int) -> None:
    shape = build.shapes[source]
    if shape.height % stride or shape.width % stride:
        raise section.error(f"[{section.kind}] cannot divide a {shape} map by {stride}. Choose another input size.")


def _reorg_stride(build: Builder, section: Section) -> int:
    if section.flag("reverse"):
        raise section.error(f"[{section.kind}] with reverse=1 is not supported.", "reverse")
    stride = section.integer("stride", 1, 1, MAX_KERNEL)
    _check_divides(build, section, build.previous(section), stride)
    return stride


def reorg(build: Builder, section: Section) -> str:
    source, stride = build.previous(section), _reorg_stride(build, section)
    if build.shapes[source].channels % stride**2:
        raise section.error(f"[reorg] needs a multiple of {stride**2} channels, and gets {build.shapes[source]}.")
    return build.add(section, Reorg(name=build.name(), inputs=(source,), factor=stride))


def reorg3d(build: Builder, section: Section) -> str:
    """Space-to-depth, as a convolution that picks one cell for each output channel."""
    source, stride = build.previous(section), _reorg_stride(build, section)
    channels = build.shapes[source].channels
    outputs = channels * stride**2
    if outputs**2 > MAX_PARAMETERS // 10:
        raise section.error(f"[reorg3d] would make {outputs:,} channels, which is too many.")
    weight = np.eye(outputs, dtype=np.float32).reshape(outputs, stride, stride, channels).transpose(0, 3, 1, 2).copy()
    bias = np.zeros(outputs, np.float32)
    return build.add(
        section, Conv(name=build.name(), inputs=(source,), weight=weight, bias=bias, stride=(stride, stride))
    )


def batchnorm(build: Builder, section: Section) -> str:
    source = build.previous(section)
    gain, bias = _batch_norm(build, section, build.shapes[source].channels)
    return build.add(section, replace(each_channel(build, build.name(), source, gain.reshape(-1, 1, 1, 1)), bias=bias))


def activation(build: Builder, section: Section) -> str:
    function = read_activation(section, "linear")
    if function in (MISH, SWISH):
        raise section.error(f"Darknet does not apply {function.kind} in [activation].", "activation")
    return build.add(section, Activate(name=build.name(), inputs=(build.previous(section),), activation=function))


def dropout(build: Builder, section: Section) -> str:
    return build.previous(section)
