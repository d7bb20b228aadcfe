"""The end of a sweep: which combinations no other beats, which one to take, and its page."""

from collections.abc import Sequence
from typing import Any

import yaml

from edgekiln.config.targets import Target
from edgekiln.plan.groups import describe_cost, link, without_places, write_page
from edgekiln.plan.outcomes import Outcome
from edgekiln.plan.project import Project
from edgekiln.records.files import read_json
from edgekiln.records.verdict import FIGURES, gate_states
from edgekiln.report.sweep import render_sweep

FORMAT = 1
_METRICS = ("ap", "top1", "agreement")  # the first that all have ranks them

Row = dict[str, Any]


def finish_sweep(project: Project, name: str, outcomes: Sequence[Outcome]) -> str:
    """Write the page and its JSON, and return the closing lines."""
    sweep = project.config.sweeps[name]
    rows = [without_places(project, _row(project, name, outcome)) for outcome in outcomes]
    scored = [row for row in rows if row["accuracy"] and row["operations"]]
    metric = next((key for key in _METRICS if scored and all(key in row["accuracy"] for row in scored)), None)
    by_rate = all(row["dpu_fps"] for row in scored)
    ranked = scored if metric else []

    def merits(row: Row) -> tuple[float, float]:
        return row["accuracy"][metric], row["dpu_fps"] if by_rate else -row["operations"]

    for row in ranked:
        rivals = (merits(other) for other in ranked if merits(other) != merits(row))
        row["pareto"] = not any(accuracy >= merits(row)[0] and speed >= merits(row)[1] for accuracy, speed in rivals)
    best = max((row for row in ranked if row["state"] == "passed"), key=merits, default=None)
    summary = {
        "format": FORMAT,
        "sweep": name,
        "target": sweep.target,
        "min_fps": project.config.targets[sweep.target].min_fps,
        "metric": metric,
        "speed": "dpu_fps" if by_rate else "operations",
        "recommended": best and best["name"],
        "combinations": rows,
    }
    page, width = write_page(name, summary, render_sweep(summary)), max(len(row["name"]) for row in rows)
    lines = [f"  {row['name']:<{width}}  {_figures(row, metric)}" for row in rows]
    advice = f"Take {best['name']}:\n{best['config']}" if best else "None can be recommended. The page says why.\n"
    return "\n".join([f"{name}: {len(rows)} combinations", *lines, f"{advice}{name}: {page}"])


def _row(project: Project, name: str, outcome: Outcome) -> Row:
    sweep, target = project.config.sweeps[name], project.config.targets[outcome.name]
    values = _typed(target, dict(sweep.combinations(name))[outcome.name])
    archive = outcome.archive and read_json(outcome.archive)["archive"]
    failed = [
        f"The {gate['name']} gate failed. {gate['summary']}" for gate in outcome.gates if gate["state"] == "failed"
    ]
    return {
        "name": outcome.name,
        "values": values,
        "state": "passed" if archive else "failed" if outcome.archive else "error",
        "failure": outcome.failure or "\n".join(failed) or None,
        "warnings": outcome.warnings,
        "gates": gate_states(outcome.gates),
        "accuracy": outcome.headline,
        **describe_cost(outcome),
        "pareto": False,
        "archive": link(outcome.archive.with_name(archive)) if outcome.archive and archive else None,
        "report": link(outcome.report),
        "config": "".join(f"{line}\n" for line in ["targets:", f"  {sweep.target}:", *_lines(values)]),
    }


def _typed(target: Target, written: dict[str, Any]) -> dict[str, Any]:
    """The config's reader keeps every value as text, and its schema gives the types."""
    return target.model_dump(mode="json", include=set(written), exclude_unset=True)


def _lines(values: dict[str, Any]) -> list[str]:
    return [
        f"    {yaml.safe_dump({key: value}, default_flow_style=True, width=1000)[1:-2]}"
        for key, value in values.items()
    ]


def _figures(row: Row, metric: str | None) -> str:
    parts = [f"{FIGURES[metric]} {row['accuracy'][metric]:.2f}"] if metric in (row["accuracy"] or ()) and metric else []
    parts += [f"about {row['dpu_fps']:g} fps"] if row["dpu_fps"] else []
    failed = [gate for gate, state in row["gates"].items() if state == "failed"]
    return ", ".join([*parts, f"fails on {' and '.join(failed)}" if failed else row["state"]])
