"""What an inspection says."""

from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

if TYPE_CHECKING:
    from edgekiln.devices.lint.graph import Graph

Dims = tuple[int | str, ...]  # a dimension that is not fixed is its name, or "?"


@dataclass(frozen=True)
class Finding:
    severity: Literal["fault", "warning"]  # a fault is rejected or computed wrongly; a warning may be
    node: str | None  # the first node that has it; None for the file as a whole
    problem: str
    advice: str
    count: int = 1  # of the nodes that have it


def fault(node: str | None, problem: str, advice: str) -> Finding:
    return Finding("fault", node, problem, advice)


def warning(node: str | None, problem: str, advice: str) -> Finding:
    return Finding("warning", node, problem, advice)


def summarize(findings: Iterable[Finding]) -> tuple[Finding, ...]:
    """Faults first, and each problem once, however many nodes have it."""
    found = list(findings)
    counts = Counter(finding.problem for finding in found)
    first = {finding.problem: finding for finding in reversed(found)}
    merged = (replace(first[problem], count=count) for problem, count in counts.items())
    return tuple(sorted(merged, key=lambda finding: finding.severity != "fault"))


@dataclass(frozen=True)
class Port:
    """An input or an output."""

    name: str
    type: str
    shape: Dims | None  # as the file declares it
    runtime_shape: Dims | None  # as the runtime takes or gives it


@dataclass(frozen=True)
class Inspection:
    file: str
    device: str | None
    opset: int | None
    ir_version: int
    producer: str
    inputs: tuple[Port, ...]
    outputs: tuple[Port, ...]
    layout: str  # of the picture that the runtime must be fed: NCHW, NHWC or unknown
    layout_note: str
    findings: tuple[Finding, ...]

    @property
    def faults(self) -> list[Finding]:
        return [finding for finding in self.findings if finding.severity == "fault"]

    def to_json(self) -> dict[str, Any]:
        return asdict(self)


@dataclass(frozen=True)
class Linter:
    """What a family's lint.py offers as LINTER."""

    check: Callable[["Graph", Path, str], Iterable[Finding]]  # takes the file's graph, its path and the device
    nhwc_notes: Mapping[str, str] = field(default_factory=dict)  # for each device that takes NHWC from any file
    releases: Mapping[str, str] = field(default_factory=dict)  # names for one release of a runtime, with its device
