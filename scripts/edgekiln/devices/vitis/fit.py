"""Whether each layer runs on a DPU. One that does not would fall to the CPU, and split the model in two."""

from collections.abc import Iterator
from dataclasses import dataclass
from math import ceil, isclose

from edgekiln.devices.vitis.attention import attention_of
from edgekiln.devices.vitis.dpu import BANK_DEPTH, Dpu, Engine
from edgekiln.devices.vitis.faults import describe_faults, unknown_kind
from edgekiln.errors import KilnError
from edgekiln.formats.graphdef.padding import padding_mode
from edgekiln.model.activations import HARD_SIGMOID, HARD_SWISH, LEAKY, MISH, SWISH, Activation
from edgekiln.model.graph import Model
from edgekiln.model.nodes import Add, Conv, InsertZeros, MaxPool, Mul, Node, Shape, Window
from edgekiln.records.export import Substitute

ADD_ACTIVATIONS = ("linear", "relu")
_LEAKY_SLOPES = (0.1, 26 / 256)  # Darknet's, and the hardware's stand-in for it


@dataclass(frozen=True)
class DpuFit:
    """A DPU, and what the quantizer will make of Mish and Swish."""

    dpu: Dpu
    replace_mish: Substitute | None

    def runs(self, engine: Engine, activation: Activation) -> bool:
        if activation in (MISH, SWISH) and self.replace_mish:
            activation = LEAKY if self.replace_mish == "leaky" else HARD_SWISH
        if activation == HARD_SIGMOID:  # it is the first half of a hard-swish
            activation = HARD_SWISH
        return activation.kind in engine.activations and (
            activation.kind != "leaky" or any(isclose(activation.slope, slope, rel_tol=1e-6) for slope in _LEAKY_SLOPES)
        )

    def engine(self, conv: Conv) -> Engine | None:
        """The unit that takes a convolution with these groups."""
        if conv.groups == 1:
            return self.dpu.conv
        plain = conv.depthwise and len(conv.weight) == conv.groups and conv.stride[0] == conv.stride[1]
        return self.dpu.depthwise if plain else None

    def dilates(self, conv: Conv) -> bool:
        """The limit is the DPU's. A dilation that is strided or depthwise cannot be said in a TensorFlow graph."""
        plain = conv.groups == 1 and conv.stride == (1, 1)
        return plain and conv.dilation * conv.weight.shape[1] <= self.dpu.max_channels

    def check(self, model: Model) -> None:
        """Raise one error that lists every layer that does not fit."""
        faults = [
            (str(node.line or node.name), fault)
            for node in model.nodes
            if not (self.dpu.depthwise and attention_of(model, node))  # the cuts around it are depthwise copies
            for fault in self._faults(node, model.shapes[node.inputs[0]])
        ]
        if faults:
            has_lines = any(node.line for node in model.nodes)
            lines = describe_faults(faults, "line" if has_lines else "node")
            head = f"{model.source} does not fit the DPU {self.dpu}:"
            other = "another device" if has_lines else "`device: onnx`, which takes them all"
            tail = f"Change these layers and train again, or build for {other}."
            needs_training = any("replace_activations" not in fault for _, fault in faults)
            raise KilnError("\n".join([head, *lines, *[tail] * needs_training]))

    def oversize(self, conv: Conv) -> Iterator[str]:
        """The faults that come of too many channels."""
        inputs, (height, width) = conv.weight.shape[1] * conv.groups, conv.weight.shape[2:]
        yield from self._channels(max(inputs, len(conv.weight)))
        depth = height * width * ceil(inputs / self.dpu.channel_parallel)
        if depth > BANK_DEPTH:
            yield (
                f"a {width}x{height} kernel on {inputs:,} channels needs a bank depth of {depth:,}, and the DPU has "
                f"{BANK_DEPTH:,}."
            )

    def _faults(self, node: Node, source: Shape) -> Iterator[str]:
        if isinstance(node, Conv):
            yield from self._conv(node, source)
        elif isinstance(node, MaxPool):
            yield from _window("pool", node.span, node, self.dpu.pool)
            if padding_mode(node, source) is None:
                padding = "its own padding=" if node.line else "a padding that is not TensorFlow's"
                yield f"the pool has {padding}, which AMD's compiler cannot be told."
        elif isinstance(node, Add):
            yield from self._channels(source.channels)
            if node.activation.kind not in ADD_ACTIVATIONS:
                yield f"a sum can end in relu, but not in {node.activation.kind}."
        elif isinstance(node, Mul):
            yield from self._channels(source.channels)
            if self.dpu.isa == 0:
                yield "a DPU from before Vitis AI 2.5 cannot multiply two layers."
        elif isinstance(node, InsertZeros) and max(node.stride) > self.dpu.conv.stride:
            yield f"the stride is {max(node.stride)}, and the limit is {self.dpu.conv.stride}."
        elif fault := unknown_kind(node):
            yield fault

    def _conv(self, conv: Conv, source: Shape) -> Iterator[str]:
        engine = self.engine(conv)
        if engine is None:
            yield f"the DPU has no such convolution with groups={conv.groups}."
            return
        yield from _window("kernel", conv.weight.shape[2:], conv, engine)
        yield from self.oversize(conv)
        if excess_padding(conv, source):
            yield f"the padding is {max(conv.pads)}, and must be less than the kernel's size."
        if conv.dilation > 1 and not self.dilates(conv):
            yield f"the DPU cannot dilate this convolution by {conv.dilation}."
        if not self.runs(engine, conv.activation):
            yield self._activation(conv.activation)

    def _channels(self, channels: int) -> Iterator[str]:
        if channels > self.dpu.max_channels:
            yield f"the layer has {channels:,} channels, and the limit is {self.dpu.max_channels:,}."

    def _activation(self, activation: Activation) -> str:
        usable = [kind for kind in ("hard_swish", "leaky") if kind in self.dpu.conv.activations]
        if activation in (MISH, SWISH) and usable:
            lacked = (
                f"{activation.kind} or {self.replace_mish}"
                if self.replace_mish not in (None, "auto")
                else activation.kind
            )
            message = (
                f"the DPU has no {lacked}. To have it replaced and the model refitted, which changes the model, set "
                f"the target's replace_activations to {' or '.join(usable)}."
            )
            return message.replace("hard_swish", "hard-swish")  # as config.yaml spells it
        return f"the DPU has no {activation.kind} activation. It has {', '.join(sorted(self.dpu.conv.activations))}."


def excess_padding(conv: Conv, source: Shape) -> int:
    """How far the padding goes beyond the DPU's limit, which is that every window touches the map."""
    return max(0, *(pad - span + 1 for pad, span in zip(conv.used_pads(source), conv.span * 2, strict=True)))


def _window(what: str, size: tuple[int, ...], node: Window, engine: Engine) -> Iterator[str]:
    if max(size) > engine.kernel:
        yield f"the {what} is {size[1]}x{size[0]}, and the limit is {engine.kernel}x{engine.kernel}."
    elif max(node.pads[:2]) > engine.leading_pad:
        yield f"the padding is {max(node.pads[:2])}, and the limit is {engine.leading_pad}."
    if max(node.stride) > engine.stride:
        yield f"the stride is {max(node.stride)}, and the limit is {engine.stride}."
