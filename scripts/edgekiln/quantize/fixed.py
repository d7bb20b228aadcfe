"""INT8 with one power-of-two grid a tensor, as a DPU has it."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
from threadpoolctl import threadpool_limits

from edgekiln.formats.onnx.fixed import FixedWriter
from edgekiln.formats.onnx.writer import OnnxWriter
from edgekiln.model.activations import HARD_SWISH, Activation
from edgekiln.model.fixed import Fix, FixedModel
from edgekiln.model.graph import INPUT, Model
from edgekiln.model.nodes import Conv
from edgekiln.quantize.balance import balance, floored
from edgekiln.quantize.heads import useful_limit
from edgekiln.quantize.limits import FixedLimits
from edgekiln.quantize.positions import ALIGNED, legal_fixes, position_for
from edgekiln.quantize.rounding import Fit, snap
from edgekiln.quantize.survey import Survey, peaks, survey
from edgekiln.quantize.ties import shared_grids
from edgekiln.quantize.walk import LayerError, walk
from edgekiln.runtime.arrays import Array
from edgekiln.runtime.pictures import to_fixed


@dataclass(frozen=True)
class FixedResult:
    fixed: FixedModel
    layer_errors: tuple[LayerError, ...]  # one a convolution, in running order


def quantize_fixed(model: Model, pixels: Sequence[Array], limits: FixedLimits, *, threads: int) -> FixedResult:
    """Calibrate on prepared pictures. Nodes keep their names, but only the heads keep their scale."""
    with threadpool_limits(1):
        return fit_fixed(model, survey(model, pixels, threads), limits, threads)


def fit_fixed(model: Model, found: Survey, limits: FixedLimits, threads: int) -> FixedResult:
    """Quantize `model` toward the float model that was surveyed, which may have had other activations."""
    leaky = Activation("leaky", limits.leaky_slope)
    nodes = (replace(node, activation=leaky) if node.activation.kind == "leaky" else node for node in model.nodes)
    model = replace(model, nodes=tuple(nodes))
    grids = shared_grids(model, ALIGNED)
    given = {
        grids[head.output]: position_for(useful_limit(head, peaks(model, found, head.output).max()))
        for head in model.spec.heads
    } | {INPUT: limits.input_position}
    model, found, reach = balance(
        model, found, grids, {grid: 2.0 ** (7 - position) for grid, position in given.items()}, powers_of_two=True
    )
    positions = {grid: 7 - round(np.log2(limit)) for grid, limit in reach.items()}
    # Hard-swish is 0 below -3 and the identity above 3, so its input needs only that and its output's range.
    gated = [conv.name for conv in model.convs if conv.activation == HARD_SWISH]
    ahead = {name: min(positions[grids[name]], position_for(3)) for name in gated}
    form = _FixedFormat(FixedModel(model, legal_fixes(model, grids, positions, ahead, limits)), found, limits)
    model, errors = walk(model, found, form, threads)
    return FixedResult(FixedModel(model, form.fixes), errors)


class _FixedFormat:
    def __init__(self, planned: FixedModel, found: Survey, limits: FixedLimits) -> None:
        self.planned, self.found, self.limits = planned, found, limits
        self.fixes: dict[str, Fix] = planned.fixes
        self.steps = {name: 2.0**-fix.output for name, fix in self.fixes.items()}

    def feed(self, pixels: Array) -> Array:
        return np.ascontiguousarray(to_fixed(pixels, self.limits.input_position).transpose(2, 0, 1))

    def writer(self) -> OnnxWriter:
        return FixedWriter(self.planned)

    def settle(self, fitted: Fit) -> Conv:
        """Round at the likeliest two positions, as clipping a few large weights may pay, and keep the better."""
        name = fitted.conv.name
        costs = self.found.channels[name].cost_before
        costs = costs if name in self.planned.model.outputs else floored(costs)  # a head's are known, not sampled
        options = sorted(self._options(fitted, costs), key=lambda fix: costs @ fitted.estimated_errors(2.0 ** -fix[0]))
        rounded = {(weight, bias): fitted.round(2.0**-weight, 2.0**-bias) for weight, bias in options[:2]}
        weight, bias = min(rounded, key=lambda option: costs @ fitted.errors(rounded[option]))
        self.fixes[name] = replace(self.fixes[name], weight=weight, bias=bias)
        return fitted.as_conv(rounded[weight, bias])

    def _options(self, fitted: Fit, costs: Array) -> Iterator[tuple[int, int]]:
        """Legal positions of the weights and the bias, from those that clip nothing to finer ones."""
        conv, biases = fitted.conv, fitted.biases
        fix, source = self.fixes[conv.name], self.fixes[conv.inputs[0]].output
        written = fix.output if fix.before_activation is None else fix.before_activation
        safe_cut = position_for(fitted.peaks.max()) + source - written
        for cut in sorted({self.limits.shift_cut.clamp(safe_cut + finer) for finer in range(3)}):
            shifts = self.limits.bias_shifts(cut, leaky=conv.activation.kind == "leaky")
            safe_shift = cut + written - position_for(np.abs(biases).max())
            positions = sorted({cut + written - shifts.clamp(safe_shift - finer) for finer in range(3)})
            yield cut + written - source, min(positions, key=lambda at: costs @ (biases - snap(biases, 2.0**-at)) ** 2)
