"""Chooses the fix positions of a fitted convolution's weights and bias, and rounds to them."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from edgekiln.model.fixed import Fix
from edgekiln.model.nodes import Conv
from edgekiln.quantize.limits import FixedLimits
from edgekiln.quantize.positions import position_for
from edgekiln.quantize.rounding import LayerFit, snap
from edgekiln.runtime.arrays import Array

_MANY_WEIGHTS = 1_000_000  # among so many the estimated errors are close to the real ones


@dataclass(frozen=True)
class WeightGrids:
    fitted: LayerFit
    fix: Fix  # of the convolution's output
    source: int  # the position of its input
    limits: FixedLimits

    def round(self, costs: Array) -> tuple[Conv, Fix]:
        """Round at the likeliest two positions, as clipping a few large weights may pay, and keep the better."""
        fitted = self.fitted
        options = sorted(self._options(costs), key=lambda option: costs @ fitted.estimated_errors(2.0 ** -option[0]))
        tries = 1 if fitted.conv.weight.size > _MANY_WEIGHTS else 2
        rounded = {(weight, bias): fitted.round(2.0**-weight, 2.0**-bias) for weight, bias in options[:tries]}
        weight, bias = min(rounded, key=lambda option: costs @ fitted.errors(rounded[option]))
        return fitted.as_conv(rounded[weight, bias]), replace(self.fix, weight=weight, bias=bias)

    def positions(self, peak: float, count: int) -> list[int]:
        """Legal positions of the weights, from one that holds `peak` to finer ones."""
        safe_cut = position_for(peak) + self._cut_at_0
        return sorted({self.limits.shift_cut.clamp(safe_cut + finer) - self._cut_at_0 for finer in range(count)})

    @property
    def _cut_at_0(self) -> int:
        """The shift_cut of weights at position 0."""
        return self.source - (self.fix.output if self.fix.before_activation is None else self.fix.before_activation)

    def _options(self, costs: Array) -> Iterator[tuple[int, int]]:
        """Positions of the weights, each with the best legal one of the bias."""
        biases = self.fitted.biases
        for weight in self.positions(self.fitted.peaks.max(), 3):
            shifts = self.limits.bias_shifts(weight + self._cut_at_0, leaky=self.fitted.conv.activation.kind == "leaky")
            product = weight + self.source
            safe_shift = product - position_for(np.abs(biases).max())
            positions = sorted({product - shifts.clamp(safe_shift - finer) for finer in range(3)})
            yield weight, min(positions, key=lambda at: costs @ (biases - snap(biases, 2.0**-at)) ** 2)
