"""One thing, described both for scripts and for people."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

Rows = list[Sequence[object]]


@dataclass
class Description:
    facts: dict[str, Any]  # for --json
    rows: Rows  # pairs of a name and a value
    tables: dict[tuple[str, ...], Rows] = field(default_factory=dict)  # by their headers
    notes: list[str] = field(default_factory=list)
    faults: list[str] = field(default_factory=list)


def dimensions(shape: Sequence[object] | None) -> str:
    return "unknown" if shape is None else " x ".join(map(str, shape)) or "scalar"
