"""Symmetric INT8 with one step a tensor and one a row of weights, as TensorRT has it."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from edgekiln.model.activations import MISH, SWISH
from edgekiln.model.graph import INPUT, Model
from edgekiln.model.nodes import Add, Conv, Grid, Node
from edgekiln.model.scaled import ScaledModel
from edgekiln.quantize.activations.choice import Rounding
from edgekiln.quantize.activations.swap import Swap
from edgekiln.quantize.equalization import equalize
from edgekiln.quantize.kernels import Kernel, float_kernel
from edgekiln.quantize.rounding import LayerFit
from edgekiln.quantize.statistics import Statistics
from edgekiln.quantize.ties import shared_grids
from edgekiln.runtime.arrays import Array
from edgekiln.runtime.tasks.pictures import to_float

_LIMITS = 2.0 ** np.arange(-1, 9, 0.25)  # that are tried for a grid that holds Swish or Mish


@dataclass(frozen=True)
class QdqFormat:
    model: Model
    steps: dict[str, float]

    def feed(self, pixels: Array) -> Array:
        result: Array = np.rint(to_float(pixels)[0] / self.steps[INPUT]).astype(np.int8)
        return result

    def kernel(self, node: Node, layer: Array | None) -> Kernel:
        return float_kernel(self.model, node, self.steps)

    def quantize_weights(self, fitted: LayerFit) -> tuple[Conv, Array]:
        steps = (np.maximum(fitted.peaks, 1e-12) / 127).astype(np.float32)
        return fitted.as_conv(fitted.round(steps, None)), steps

    def finish(self, model: Model, layers: Mapping[str, Array]) -> ScaledModel:
        return ScaledModel(model, self.steps, dict(layers))


def equalize_for_qdq(model: Model, stats: Statistics, threads: int) -> tuple[Model, Statistics, QdqFormat]:
    """Equalize the channels, and give every tensor that is rounded a scale."""
    grids = _rounded_tensors(model)
    if smooth := {conv.name: conv.activation for conv in model.convs if conv.activation in (SWISH, MISH)}:
        swap = Swap(model, stats, smooth, Rounding(grids, _LIMITS, roundings=1), threads)
        model, stats = swap.apply(swap.choose(np.inf))
    model, stats, limits = equalize(model, stats, grids, {**stats.limits, INPUT: 1}, powers_of_two=False)
    return model, stats, QdqFormat(model, {name: float(np.float32(limits[grid] / 127)) for name, grid in grids.items()})


def _rounded_tensors(model: Model) -> dict[str, str]:
    """The grids of what convolutions read and of the skip input of each add. Its other input is fused, in float."""
    grids = shared_grids(model, Grid.SAME_VALUES)
    order = list(model.shapes)
    read = [min(node.inputs, key=order.index) for node in model.nodes if isinstance(node, Conv | Add)]
    rounded = {grids[name] for name in (INPUT, *read)}
    return {name: grid for name, grid in grids.items() if grid in rounded}
