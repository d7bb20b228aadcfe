"""INT8 with one power-of-two grid a tensor, as a DPU has it."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from edgekiln.formats.onnx.integer import run_nodes
from edgekiln.model.activations import HARD_SIGMOID, HARD_SWISH, Activation
from edgekiln.model.fixed import Fix, FixedModel
from edgekiln.model.graph import INPUT, Model
from edgekiln.model.nodes import Conv, Node
from edgekiln.model.rewrite import Rewrite
from edgekiln.quantize.activations.choice import Rounding
from edgekiln.quantize.equalization import equalize, floored
from edgekiln.quantize.kernels import Kernel
from edgekiln.quantize.limits import FixedLimits
from edgekiln.quantize.positions import ALIGNED, legal_fixes, position_for
from edgekiln.quantize.rounding import LayerFit
from edgekiln.quantize.split import Split, split_head, with_splits
from edgekiln.quantize.statistics import Statistics, peaks
from edgekiln.quantize.ties import shared_grids
from edgekiln.quantize.weight_grids import WeightGrids
from edgekiln.runtime.arrays import Array
from edgekiln.runtime.tasks.pictures import to_fixed


class FixedProduct(NamedTuple):
    fixed: FixedModel
    rewrites: tuple[Rewrite, ...]


@dataclass(frozen=True)
class FixedFormat:
    planned: FixedModel  # with the positions of its tensors, but not yet those of its weights
    stats: Statistics
    limits: FixedLimits
    split_heads: bool
    narrow: tuple[str, ...]  # the outputs that have the narrow range
    steps: dict[str, float]

    def feed(self, pixels: Array) -> Array:
        return to_fixed(pixels, self.limits.input_position).transpose(2, 0, 1)

    def kernel(self, node: Node, layer: Fix | Split | None) -> Kernel:
        """Tensors lie in memory with their channels last, as the integer kernels take them."""
        fixes = self.planned.fixes | ({node.name: layer} if isinstance(layer, Fix) else {})
        inputs = list(dict.fromkeys(node.inputs))
        run = run_nodes(FixedModel(self.planned.model, fixes), inputs, [node], [node.name])
        return lambda tensors: run([tensors[name].transpose(1, 2, 0) for name in inputs])[0].transpose(2, 0, 1)

    def quantize_weights(self, fitted: LayerFit) -> tuple[Conv, Fix | Split]:
        name, model, fixes = fitted.conv.name, self.planned.model, self.planned.fixes
        grids = WeightGrids(fitted, fixes[name], fixes[fitted.conv.inputs[0]].output, self.limits)
        channels, is_head = self.stats.channels[name], name in model.outputs
        costs = channels.cost_before if is_head else floored(channels.cost_before)  # a head's are known, not sampled
        if is_head and self.split_heads and not model.readers[name]:
            saturates = channels.high > 127 * self.steps[name]
            compressed = self.stats.objective.ranking_channels(name, len(costs)) & saturates & (name in self.narrow)
            if split := split_head(grids, costs, compressed):
                return split.whole, split
        return grids.round(costs)

    def finish(self, model: Model, layers: Mapping[str, Fix | Split]) -> FixedProduct:
        fixes = self.planned.fixes | {name: layer for name, layer in layers.items() if isinstance(layer, Fix)}
        splits = {name: layer for name, layer in layers.items() if isinstance(layer, Split)}
        fixed, rewrites = with_splits(FixedModel(model, fixes), splits)
        if self.narrow:
            summary = self.stats.objective.describe_narrowing(any(split.compresses for split in splits.values()))
            rewrites = (*rewrites, Rewrite("narrow_heads", summary, self.narrow, exact=False))
        return FixedProduct(fixed, rewrites)


def equalize_for_fixed(
    model: Model, stats: Statistics, limits: FixedLimits, split_heads: bool
) -> tuple[Model, Statistics, FixedFormat]:
    """Equalize the channels, and give every tensor a legal fix position."""
    leaky = Activation("leaky", limits.leaky_slope)
    nodes = (replace(node, activation=leaky) if node.activation.kind == "leaky" else node for node in model.nodes)
    model = replace(model, nodes=tuple(nodes))
    grids = shared_grids(model, *ALIGNED)
    heads, wide = (_head_positions(model, stats, narrow) for narrow in (stats.is_confident, False))
    given = {grids[name]: position for name, position in heads.items()} | {INPUT: limits.input_position}
    gates = [conv.name for conv in model.convs if conv.activation == HARD_SIGMOID]
    given |= {grids[name]: limits.hard_swish_gate for name in gates}
    fixed = stats.limits | {grid: 2.0 ** (7 - position) for grid, position in given.items()}
    model, stats, ranges = equalize(model, stats, grids, fixed, powers_of_two=True)
    positions = {grid: 7 - round(np.log2(limit)) for grid, limit in ranges.items()}
    # Hard-swish is 0 below -3 and the identity above 3, so its input needs only that and its output's range.
    gated = [conv.name for conv in model.convs if conv.activation == HARD_SWISH]
    ahead = {name: min(positions[grids[name]], position_for(3)) for name in gated}
    ahead |= dict.fromkeys(gates, position_for(3))
    planned = FixedModel(model, legal_fixes(model, grids, positions, ahead, limits))
    narrow = tuple(name for name in heads if planned.fixes[name].output == heads[name] > wide[name])
    steps = {name: 2.0**-fix.output for name, fix in planned.fixes.items()}
    return model, stats, FixedFormat(planned, stats, limits, split_heads, narrow, steps)


def fixed_rounding(model: Model) -> Rounding:
    """A value is rounded before a hard-swish as well as after it, but the curve damps the first."""
    return Rounding(shared_grids(model, *ALIGNED), 2.0 ** np.arange(0, 8), roundings=1.5)


def _head_positions(model: Model, stats: Statistics, narrow: bool) -> dict[str, int]:
    limit = stats.objective.output_limit
    return {name: position_for(limit(name, peaks(model, stats, name).max(), narrow)) for name in model.outputs}
