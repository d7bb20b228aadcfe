"""The end of a group's build: publishing its good bundles, and a page and a summary of how each target fared."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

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
    summary = {"format": FORMAT, "group": group, "targets": rows}
    folder = Path(ARTIFACTS, group)
    for name, text in (("summary.json", json.dumps(summary, indent=2) + "\n"), ("index.html", render_index(summary))):
        with staged_file(folder / name) as staged:
            staged.write_text(text, encoding="utf-8")
    problems = [f"{row['name']}: NOT PUBLISHED\n  {row['failure']}" for row in rows if row["state"] == "not published"]
    return folder / "index.html", problems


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
        "archive": _link(outcome.archive),
        "report": _link(outcome.report),
        "gates": gate_states(outcome.gates),
        "warnings": outcome.warnings,
        "accuracy": accuracy,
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


def _link(path: Path | None) -> str | None:
    """From the group's folder, so that the artifacts folder can be moved or served as it is."""
    return f"../{path.relative_to(ARTIFACTS).as_posix()}" if path else None


def _change(before: dict[str, float] | None, now: dict[str, float] | None) -> dict[str, float] | None:
    return {name: round(now[name] - before[name], 2) for name in now if name in before} if before and now else None
