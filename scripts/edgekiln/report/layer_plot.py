"""Lays out the plot of quantization error by layer. Places are percentages, so it fits any screen unscaled."""

import math
from collections.abc import Sequence
from typing import NamedTuple

from edgekiln.records.export import LayerRecord

_NAMED = 5
_DECIBEL_RANGE = (-20.0, 80.0)  # a layer without any error would flatten all the others
_SHARE_STEPS = (1, 2, 5, 10, 25)


class Column(NamedTuple):
    layer: LayerRecord
    rank: int | None  # among the worst, from 1
    middle: float  # from the left
    share: float  # these three are from the top
    own: float
    total: float


class LayerPlot(NamedTuple):
    columns: list[Column]
    worst: list[Column]
    width: float  # of one column
    share_ticks: dict[int, float]  # each value's place
    decibel_ticks: dict[int, float]


def plot_layers(layers: Sequence[LayerRecord]) -> LayerPlot:
    """`layers` are from export.json, in the order in which they run."""
    worst = sorted((layer for layer in layers if layer["share"] > 0), key=lambda layer: -layer["share"])[:_NAMED]
    ranks = {layer["name"]: rank for rank, layer in enumerate(worst, 1)}
    shares = _share_axis(100 * max(layer["share"] for layer in layers))
    decibels = _decibel_axis([value for layer in layers for value in (layer["snr_db"], layer["own_snr_db"])])
    width = 100 / len(layers)
    columns = [
        Column(
            layer=layer,
            rank=ranks.get(layer["name"]),
            middle=round((index + 0.5) * width, 2),
            share=_place(100 * layer["share"], shares),
            own=_place(layer["own_snr_db"], decibels),
            total=_place(layer["snr_db"], decibels),
        )
        for index, layer in enumerate(layers)
    ]
    return LayerPlot(
        columns=columns,
        worst=sorted((column for column in columns if column.rank), key=lambda column: column.rank or 0),
        width=width,
        share_ticks={value: _place(value, shares) for value in shares},
        decibel_ticks={value: _place(value, decibels) for value in decibels},
    )


def _share_axis(highest: float) -> range:
    step = next((step for step in _SHARE_STEPS if highest <= 4 * step), _SHARE_STEPS[-1])
    return range(0, max(1, math.ceil(highest / step)) * step + 1, step)


def _decibel_axis(values: Sequence[float]) -> range:
    low, high = (min(max(value, _DECIBEL_RANGE[0]), _DECIBEL_RANGE[1]) for value in (min(values), max(values)))
    step = 10 if high - low <= 50 else 20
    first = math.floor(low / step)
    return range(first * step, max(first + 1, math.ceil(high / step)) * step + 1, step)


def _place(value: float, axis: range) -> float:
    return round(100 * min(max((axis[-1] - value) / (axis[-1] - axis[0]), 0), 1), 2)
