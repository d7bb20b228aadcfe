"""Brings the fix positions of the tensors within the hardware's limits."""

import math
from collections.abc import Iterator, Mapping

from edgekiln.model.fixed import Fix
from edgekiln.model.graph import Model
from edgekiln.model.nodes import Add, Grid, Mul
from edgekiln.quantize.limits import FixedLimits

ALIGNED = Grid.SAME_RANGE, Grid.SAME_VALUES  # such nodes have one position for their inputs and output


def position_for(magnitude: float) -> int:
    """The finest position that holds a magnitude."""
    return math.floor(math.log2(127.5 / max(float(magnitude), 1e-20)))


def legal_fixes(
    model: Model, grids: Mapping[str, str], wanted: Mapping[str, int], ahead: Mapping[str, int], limits: FixedLimits
) -> dict[str, Fix]:
    """From the position wanted for each grid, and `ahead` of each hard-swish and hard sigmoid.

    All start within the range that hard-swish allows. From there, every limit can be met by making a grid coarser,
    which clips nothing, and never takes it below that range or the input's position.
    """
    names = {**grids, **{_ahead(name): _ahead(name) for name in ahead}}
    start = {**wanted, **{_ahead(name): position for name, position in ahead.items()}}
    positions = {grid: limits.hard_swish_input.clamp(position) for grid, position in start.items()}
    while True:
        now = {name: positions[grid] for name, grid in names.items()}
        broken = [(name, most) for name, most in _ceilings(model, now, limits) if now[name] > most]
        if not broken:
            break
        for name, most in broken:
            positions[names[name]] = min(positions[names[name]], most)
    gated = {name: Fix(now[name], before_activation=now[_ahead(name)], gate=limits.hard_swish_gate) for name in ahead}
    return {name: Fix(now[name]) for name in grids} | gated


def _ahead(name: str) -> str:
    return f"{name}, ahead of its activation"


def _ceilings(model: Model, now: Mapping[str, int], limits: FixedLimits) -> Iterator[tuple[str, int]]:
    """Tensors, each with a position that it must not exceed while the others stay as they are."""
    for node in model.nodes:
        sources, output = [now[name] for name in node.inputs], now[node.name]
        if isinstance(node, Add):
            yield node.name, min(sources) - limits.add_shift.low
            yield min(node.inputs, key=now.__getitem__), output + limits.add_shift.high
            yield max(node.inputs, key=now.__getitem__), min(sources) + limits.add_spread
        elif isinstance(node, Mul):
            yield node.name, sum(sources) - limits.mul_shift.low
            yield max(node.inputs, key=now.__getitem__), output + limits.mul_shift.high - min(sources)
        elif _ahead(node.name) in now:
            yield node.name, now[_ahead(node.name)] + limits.hard_swish_gate - limits.hard_swish_shift.low
            yield _ahead(node.name), output - limits.hard_swish_gate + limits.hard_swish_shift.high
