"""Writes a head as the sum of two convolutions, so that its weights have two grids.

The weights that give a box's size are often 20 times smaller than those that give a score, and on one grid they are
left with two or three levels. A channel comes from one convolution and is 0 in the other, so it is rounded only once.

The sum also lets a channel bend where it would saturate. Most of it comes from the coarse convolution, which is
shifted so that it saturates a little early, and the rest goes on rising in the fine one.
"""

from collections.abc import Mapping
from dataclasses import replace
from itertools import combinations
from typing import NamedTuple

import numpy as np

from edgekiln.model.activations import LINEAR
from edgekiln.model.fixed import Fix, FixedModel
from edgekiln.model.nodes import Add, Conv
from edgekiln.model.passes.checked import run_pass
from edgekiln.model.passes.edit import substitute
from edgekiln.model.rewrite import Rewrite
from edgekiln.quantize.weight_grids import WeightGrids
from edgekiln.runtime.arrays import Array

_POSITIONS = 8  # that are tried
_WORTH = 0.25  # the least saving, as a share of what rounding the head's output costs in any case
_KNEE = 7 / 8  # where a channel bends, as a share of its grid's range
_SLOPE = 1 / 8  # beyond it


class Split(NamedTuple):
    coarse: Conv
    coarse_fix: Fix
    fine: Conv
    fine_fix: Fix
    compresses: bool  # whether a channel bends

    @property
    def whole(self) -> Conv:
        """One convolution that gives what the sum does, short of any bend."""
        return replace(self.fine, weight=self.coarse.weight + self.fine.weight, bias=self.coarse.bias + self.fine.bias)


def split_head(grids: WeightGrids, costs: Array, bent: Array) -> Split | None:
    """None where a second convolution is not worth its time. `bent` is True for each channel that is to bend."""
    fine = _fine_rows(grids, costs)
    if fine is None:
        return None
    top = 127 * 2.0**-grids.fix.output
    shares, shifts = np.where(bent, _SLOPE, fine), bent * top * (1 - (1 - _SLOPE) * _KNEE)
    return Split(*_part(grids, costs, 1 - shares, shifts), *_part(grids, costs, shares, -shifts), bool(bent.any()))


def with_splits(fixed: FixedModel, splits: Mapping[str, Split]) -> tuple[FixedModel, tuple[Rewrite, ...]]:
    """Put two convolutions and their sum in the place of each named head. The sum has the head's name."""
    if not splits:
        return fixed, ()
    nodes, fixes = {}, dict(fixed.fixes)
    for name, split in splits.items():
        coarse, fine = replace(split.coarse, name=f"{name}_coarse"), replace(split.fine, name=f"{name}_fine")
        nodes[name] = coarse, fine, Add(name=name, inputs=(coarse.name, fine.name), line=coarse.line)
        fixes |= {coarse.name: split.coarse_fix, fine.name: split.fine_fix, name: Fix(split.fine_fix.output)}
    summary = "Heads became sums of two convolutions, so that their small weights have an INT8 grid of their own."
    model, rewrites = run_pass("split_heads", summary, lambda model: substitute(model, nodes), fixed.model)
    return FixedModel(model, fixes), tuple(rewrites)


def _fine_rows(grids: WeightGrids, costs: Array) -> Array | None:
    """The channels that do better on the finer of the best two grids."""
    fitted = grids.fitted
    errors = [costs * fitted.estimated_errors(2.0**-at) for at in grids.positions(fitted.peaks.max(), _POSITIONS)]
    if fitted.conv.activation != LINEAR or len(errors) < 2:
        return None
    coarse, fine = min(combinations(errors, 2), key=lambda pair: np.minimum(*pair).sum())
    saving = min(each.sum() for each in errors) - np.minimum(coarse, fine).sum()
    return fine < coarse if saving > _WORTH * costs.sum() * 4.0**-grids.fix.output / 12 else None


def _part(grids: WeightGrids, costs: Array, shares: Array, shifts: Array) -> tuple[Conv, Fix]:
    return replace(grids, fitted=grids.fitted.changed(shares, shifts)).round(costs * (shares > 0))
