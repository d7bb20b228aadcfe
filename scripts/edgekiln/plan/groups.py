"""The end of a group's build: publishing its good bundles, and a page and a summary of how each target fared."""

import json
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from edgekiln.config import machine
from edgekiln.errors import KilnError
from edgekiln.plan.outcomes import Outcome
from edgekiln.plan.project import Project
from edgekiln.records.layout import ARTIFACTS
from edgekiln.records.verdict import gate_states
from edgekiln.report.index import render_index
from edgekiln.store.atomic import staged_file
from edgekiln.store.publish import publish, read_latest
from edgekiln.store.verify import verify_archive

FORMAT = 1


def finish_group(project: Project, group: str, outcomes: Sequence[Outcome]) -> tuple[Path, list[str]]:
    """Return the page, and a message for each bundle that could not be published."""
    settings = project.config.publish
    base = settings.to if settings and group in settings.groups else None
    rows = [_row(project, outcome, base) for outcome in outcomes]
    summary = {"format": FORMAT, "group": group, "targets": [without_places(project, row) for row in rows]}
    problems = [f"{row['name']}: NOT PUBLISHED\n  {row['failure']}" for row in rows if row["state"] == "not published"]
    return write_page(group, summary, render_index(summary)), problems


def write_page(name: str, summary: dict[str, Any], page: str) -> Path:
    for file, text in (("summary.json", json.dumps(summary, indent=2) + "\n"), ("index.html", page)):
        with staged_file(Path(ARTIFACTS, name, file)) as staged:
            staged.write_text(text, encoding="utf-8")
    return Path(ARTIFACTS, name, "index.html")


def _row(project: Project, outcome: Outcome, base: str | None) -> dict[str, Any]:
    target = project.config.targets[project.target_of[outcome.name]]
    accuracy = outcome.headline
    row: dict[str, Any] = {
        "name": outcome.name,
        "model": target.model,
        "device": target.device,
        "precision": target.chosen_precision,
        "state": "built" if outcome.archive else "failed",
        "failure": outcome.failure,
        "archive": link(outcome.archive),
        "report": link(outcome.report),
        "gates": gate_states(outcome.gates),
        "warnings": outcome.warnings,
        "accuracy": accuracy,
        **describe_cost(outcome),
        "change": None,
        "version": None,
        "previous_version": None,
    }
    if base is None:
        return row
    try:
        previous = read_latest(base, outcome.name)
        if previous:
            row |= {"previous_version": previous.version, "change": _change(previous.summary.get("accuracy"), accuracy)}
        if outcome.archive and outcome.report:
            verify_archive(outcome.archive, project.goals[outcome.name].packed)
            facts = {key: row[key] for key in ("name", "model", "device", "precision", "gates", "accuracy")}
            facts["pictures"] = outcome.pictures
            version = publish(outcome.archive, base, outcome.name, side_files=[outcome.report], summary=facts).version
            row |= {"version": version, "state": "unchanged" if version == row["previous_version"] else "published"}
    except KilnError as error:
        if outcome.archive:
            row |= {"state": "not published", "failure": str(error)}
    return row


def describe_cost(outcome: Outcome) -> dict[str, Any]:
    """Return the model's size, operations and estimated rate, as far as they are known."""
    export = outcome.export
    return {
        "size": export and [export["spec"]["width"], export["spec"]["height"]],
        "parameters": export and export["parameters"],
        "operations": export and export["operations"],
        "dpu_fps": outcome.speed and outcome.speed["dpu_fps"],
    }


def without_places(project: Project, row: dict[str, Any]) -> dict[str, Any]:
    """A page is made to be shared, so its messages name no folder or host of the site. The terminal's do."""
    places = {f"{Path.cwd()}/": "", str(machine.cache()): "$EDGEKILN_CACHE"}
    for name, toolchain in project.config.toolchains.items():
        places |= dict.fromkeys(filter(None, [toolchain.host, (toolchain.host or "").rpartition("@")[2]]), f"<{name}>")

    def cleaned(text: str) -> str:
        for place, word in places.items():
            text = re.sub(rf"(?<![\w.-]){re.escape(place)}" + r"(?![\w-])" * (not place.endswith("/")), word, text)
        return re.sub(r"(?<![\w:/.$>])/(?:[^\s/:]+/)+", ".../", text)

    return row | {"failure": row["failure"] and cleaned(row["failure"]), "warnings": [*map(cleaned, row["warnings"])]}


def link(path: Path | None) -> str | None:
    """From the group's folder, so that the artifacts folder can be moved or served as it is."""
    return f"../{path.relative_to(ARTIFACTS).as_posix()}" if path else None


def _change(before: dict[str, float] | None, now: dict[str, float] | None) -> dict[str, float] | None:
    return {name: round(now[name] - before[name], 2) for name in now if name in before} if before and now else None
