"""How long a DPU takes for each layer: a roofline model, with constants fitted to AMD's published frame rates."""

from math import ceil, prod
from typing import NamedTuple

from edgekiln.devices.vitis.dpu import BANK_DEPTH, Dpu
from edgekiln.model.activations import HARD_SIGMOID, HARD_SWISH
from edgekiln.model.graph import INPUT, Model
from edgekiln.model.nodes import Concat, Conv, InsertZeros, Node, Opaque, Shape, Window

REFERENCE_MHZ = 300  # the KV260's clock


class Constants(NamedTuple):
    """benchmarks/dpu_speed.py fits these."""

    conv_efficiency: float  # the share of cycles in which the convolution engine works
    alu_efficiency: float  # the same for depthwise convolutions, pools and elementwise work
    bytes_a_cycle: float  # to and from memory
    unhidden: float  # the share of the shorter of computing and moving that the longer does not hide
    layer_cycles: float
    frame_cycles: float
    hard_swish_passes: float  # elementwise passes that a hard-swish costs


FITTED = Constants(1.0, 1.0, 22.9, 0.0252, 1720, 15_300, 3.84)


class _Work(NamedTuple):
    conv_cycles: float = 0
    alu_cycles: float = 0
    bytes: float = 0


def layer_cycles(model: Model, dpu: Dpu, constants: Constants = FITTED) -> dict[str, float]:
    """Return the clock cycles of each node of a model that has been prepared for the DPU."""

    def cycles(work: _Work) -> float:
        computing = work.conv_cycles / constants.conv_efficiency + work.alu_cycles / constants.alu_efficiency
        shorter, longer = sorted((computing, work.bytes / constants.bytes_a_cycle))
        return longer + constants.unhidden * shorter + constants.layer_cycles

    result = {}
    for node in model.nodes:
        if not isinstance(node, Concat | InsertZeros | Opaque):  # the first two are ways to address memory
            result[node.name] = cycles(_work(model, node, dpu))
        if node.activation in (HARD_SWISH, HARD_SIGMOID):
            shape = model.shapes[node.name]
            extra = _Work(0, _alu_cycles(shape, dpu), 2 * _spilled(shape, dpu))
            result[node.name] += constants.hard_swish_passes * cycles(extra)
    return result


def frame_cycles(model: Model, dpu: Dpu, constants: Constants = FITTED, stages: int = 1) -> float:
    return sum(layer_cycles(model, dpu, constants).values()) + stages * constants.frame_cycles


def _work(model: Model, node: Node, dpu: Dpu) -> _Work:
    shape, taps = model.shapes[node.name], prod(node.span) if isinstance(node, Window) else len(node.inputs)
    moved = sum(
        prod(model.shapes[name]) if name == INPUT or name in model.outputs else _spilled(model.shapes[name], dpu)
        for name in (node.name, *node.inputs)
    )
    if not isinstance(node, Conv):
        return _Work(0, taps * _alu_cycles(shape, dpu), moved)
    outputs, inputs, height, width = node.weight.shape
    moved += node.weight.size
    if node.groups > 1:
        return _Work(0, height * width * _alu_cycles(shape, dpu), moved)
    lanes = dpu.channel_parallel
    # With channel augmentation, a layer of few inputs fills the lanes with a row of its kernel.
    row = ceil(inputs * width / lanes) if dpu.channel_augmentation and inputs < lanes else ceil(inputs / lanes) * width
    source = model.by_name.get(node.inputs[0])
    density = 1 / prod(source.stride) if isinstance(source, InsertZeros) else 1
    cells = ceil(shape.height / dpu.pixel_parallel) * shape.width
    return _Work(density * cells * ceil(outputs / lanes) * row * height, 0, moved)


def _alu_cycles(shape: Shape, dpu: Dpu) -> int:
    return ceil(shape.height / max(dpu.alu_parallel, 1)) * shape.width * ceil(shape.channels / dpu.channel_parallel)


def _spilled(shape: Shape, dpu: Dpu) -> int:
    """Return a map's bytes, or 0 if it fits in one group of the DPU's own image banks."""
    return prod(shape) if prod(shape) > BANK_DEPTH * dpu.pixel_parallel * dpu.channel_parallel else 0
