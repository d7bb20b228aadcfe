"""The page of a sweep. Planning imports this, so it needs Jinja2 alone."""

import math
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from edgekiln.records.verdict import FIGURES
from edgekiln.report.pages import render_page

_MARGIN, _TICKS = 0.08, 4


class _Axis(NamedTuple):
    low: float
    high: float
    ticks: list[float]

    def place(self, value: float) -> float:
        """Return a value's place, in per cent."""
        return round(100 * (value - self.low) / (self.high - self.low), 2)


def render_sweep(summary: Mapping[str, Any]) -> str:
    """`summary` is what summary.json holds."""
    metric, by_rate, rows = summary["metric"], summary["speed"] == "dpu_fps", summary["combinations"]
    points = [
        {
            "number": number,
            "row": row,
            "x": row["dpu_fps"] if by_rate else row["operations"] / 1e9,
            "y": row["accuracy"][metric],
        }
        for number, row in enumerate(rows, 1)
        if metric and row["accuracy"] and row["operations"]
    ]
    least = [summary["min_fps"]] if summary["min_fps"] and by_rate else []
    return render_page(
        "sweep.html",
        **summary,
        metric_name=FIGURES.get(metric, "Accuracy"),
        by_rate=by_rate,
        best=next((row for row in rows if row["name"] == summary["recommended"]), None),
        points=sorted(points, key=lambda point: point["x"]),
        across=points and _axis([0, *least, *(point["x"] for point in points)]),
        up=points and _axis([point["y"] for point in points]),
    )


def _axis(values: Sequence[float]) -> _Axis:
    margin = _MARGIN * (max(values) - min(values)) or 1
    low, high = max(min(values) - margin, 0), max(values) + margin
    unit = 10.0 ** math.floor(math.log10((high - low) / _TICKS))
    step = next(unit * size for size in (1, 2, 5, 10) if (high - low) / (unit * size) <= _TICKS + 2)
    return _Axis(low, high, [round(index * step, 6) for index in range(math.ceil(low / step), int(high / step) + 1)])
