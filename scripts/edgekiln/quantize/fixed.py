"""INT8 with one power-of-two grid a tensor, as a DPU has it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from threadpoolctl import threadpool_limits

from edgekiln.formats.onnx.fixed import FixedWriter
from edgekiln.formats.onnx.writer import OnnxWriter
from edgekiln.model.activations import HARD_SWISH, Activation
from edgekiln.model.fixed import Fix, FixedModel
from edgekiln.model.graph import INPUT, Model
from edgekiln.model.nodes import Conv
from edgekiln.model.rewrite import Rewrite
from edgekiln.quantize.balance import balance, floored
from edgekiln.quantize.heads import objectness_rows, useful_limit
from edgekiln.quantize.limits import FixedLimits
from edgekiln.quantize.positions import ALIGNED, legal_fixes, position_for
from edgekiln.quantize.rounding import Fit
from edgekiln.quantize.split import Split, split_head, with_splits
from edgekiln.quantize.survey import Survey, peaks, survey
from edgekiln.quantize.ties import shared_grids
from edgekiln.quantize.walk import LayerError, walk
from edgekiln.quantize.weight_grids import WeightGrids
from edgekiln.runtime.arrays import Array
from edgekiln.runtime.pictures import to_fixed


@dataclass(frozen=True)
class FixedResult:
    fixed: FixedModel
    layer_errors: tuple[LayerError, ...]  # one for each convolution that was given, in running order
    rewrites: tuple[Rewrite, ...]
    unrounded: Model | None  # in float, with the weights as they were fitted; only if it was asked for


def quantize_fixed(
    model: Model, pixels: Sequence[Array], limits: FixedLimits, *, threads: int, split_heads: bool = True
) -> FixedResult:
    """Calibrate on prepared pictures. Nodes keep their names, but only the heads keep their scale."""
    with threadpool_limits(1):
        return fit_fixed(model, survey(model, pixels, threads), limits, threads, split_heads)


def fit_fixed(
    model: Model,
    found: Survey,
    limits: FixedLimits,
    threads: int,
    split_heads: bool = True,
    *,
    keep_unrounded: bool = False,
) -> FixedResult:
    """Quantize `model` toward the float model that was surveyed, which may have had other activations."""
    leaky = Activation("leaky", limits.leaky_slope)
    nodes = (replace(node, activation=leaky) if node.activation.kind == "leaky" else node for node in model.nodes)
    model = replace(model, nodes=tuple(nodes))
    grids = shared_grids(model, ALIGNED)
    heads, wide = (_head_positions(model, found, sure) for sure in (found.sure, False))
    given = {grids[name]: position for name, position in heads.items()} | {INPUT: limits.input_position}
    model, found, reach = balance(
        model, found, grids, {grid: 2.0 ** (7 - position) for grid, position in given.items()}, powers_of_two=True
    )
    positions = {grid: 7 - round(np.log2(limit)) for grid, limit in reach.items()}
    # Hard-swish is 0 below -3 and the identity above 3, so its input needs only that and its output's range.
    gated = [conv.name for conv in model.convs if conv.activation == HARD_SWISH]
    ahead = {name: min(positions[grids[name]], position_for(3)) for name in gated}
    planned = FixedModel(model, legal_fixes(model, grids, positions, ahead, limits))
    narrow = tuple(name for name in heads if planned.fixes[name].output == heads[name] > wide[name])
    form = _FixedFormat(planned, found, limits, split_heads, narrow, keep_unrounded)
    model, errors = walk(model, found, form, threads)
    fixed, rewrites = with_splits(FixedModel(model, form.fixes), form.splits)
    if narrow:
        also = ", and objectness above 0.97 is compressed" if form.has_bent else ""
        summary = f"For finer boxes, chances now span 0.018 to 0.98{also}. Keep the score threshold above 0.02."
        rewrites = (*rewrites, Rewrite("narrow_heads", summary, narrow, exact=False))
    unrounded = (form.unrounded.get(node.name, node) for node in model.nodes)
    return FixedResult(fixed, errors, rewrites, model.with_nodes(unrounded) if keep_unrounded else None)


def _head_positions(model: Model, found: Survey, sure: bool) -> dict[str, int]:
    return {
        head.output: position_for(useful_limit(head, peaks(model, found, head.output).max(), sure))
        for head in model.spec.heads
    }


class _FixedFormat:
    def __init__(
        self,
        planned: FixedModel,
        found: Survey,
        limits: FixedLimits,
        may_split: bool,
        narrow: Sequence[str],
        keep_unrounded: bool,
    ) -> None:
        self.planned, self.found, self.limits, self.may_split = planned, found, limits, may_split
        self.narrow, self.has_bent = narrow, False
        self.keep_unrounded = keep_unrounded
        self.unrounded: dict[str, Conv] = {}
        self.splits: dict[str, Split] = {}
        self.fixes: dict[str, Fix] = planned.fixes
        self.steps = {name: 2.0**-fix.output for name, fix in self.fixes.items()}

    def feed(self, pixels: Array) -> Array:
        return np.ascontiguousarray(to_fixed(pixels, self.limits.input_position).transpose(2, 0, 1))

    def writer(self) -> OnnxWriter:
        return FixedWriter(self.planned)

    def settle(self, fitted: Fit) -> Conv:
        conv = fitted.conv
        if self.keep_unrounded:
            self.unrounded[conv.name] = fitted.as_conv(fitted.solution)
        grids = WeightGrids(fitted, self.fixes[conv.name], self.fixes[conv.inputs[0]].output, self.limits)
        channels = self.found.channels[conv.name]
        head = next((head for head in self.planned.model.spec.heads if head.output == conv.name), None)
        costs = channels.cost_before if head else floored(channels.cost_before)  # a head's are known, not sampled
        if head and self.may_split and not self.planned.model.readers[conv.name]:
            # Boxes whose objectness saturates would tie, and suppression could not keep the best of them.
            saturates = channels.high > 127 * self.steps[conv.name]
            bent = objectness_rows(head, len(costs)) & saturates & (conv.name in self.narrow)
            if split := split_head(grids, costs, bent):
                self.splits[conv.name] = split
                self.has_bent |= bool(bent.any())
                return split.whole
        conv, self.fixes[conv.name] = grids.round(costs)
        return conv
