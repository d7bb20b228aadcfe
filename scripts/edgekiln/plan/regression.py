"""Compares a build's accuracy with that of its last published version.

This comes after the workflow, and not in a step. A step would put the published state into the archive, and so make
a new version every night.
"""

from dataclasses import replace
from typing import Any

from edgekiln.errors import KilnError
from edgekiln.plan.outcomes import Outcome
from edgekiln.plan.project import Project
from edgekiln.records.verdict import FIGURES, MAIN_FIGURES, GateRecord

GATE = "drop"


def judge_drop(project: Project, outcome: Outcome, is_published: bool) -> Outcome:
    """Add a warning for any drop, and with `max_drop` a gate. `is_published` is whether this build will publish it."""
    evaluation = project.config.targets[project.target_of[outcome.name]].evaluation
    limit = evaluation.max_drop if evaluation else None
    if outcome.archive is None or (limit is None and not is_published):
        return outcome
    if limit is not None and _is_detector(outcome) and "ap50" not in (outcome.headline or {}):
        lack = "`evaluation.max_drop` is a limit on a detector's AP50, which needs labels, and its pictures have none."
        return _with_gate(outcome, False, f"{lack} Give the data set `labels`, or remove that key.")
    try:
        drop, summary = _compare(project, outcome)
    except KilnError as error:  # without a gate, publishing will report it
        return outcome if limit is None else _with_gate(outcome, False, str(error))
    if drop is None or drop > 0:
        outcome = replace(outcome, warnings=[*outcome.warnings, summary])
    if limit is None:
        return outcome
    if drop is not None and drop <= limit:
        return _with_gate(outcome, True, f"{summary} max_drop is {limit:g}.")
    advice = "Check the weights and the labels. To accept this version, raise `max_drop` for one build."
    return _with_gate(outcome, False, f"{summary} max_drop is {limit:g}. {advice}")


def _is_detector(outcome: Outcome) -> bool:
    return "task" not in (outcome.accuracy or {})


def _compare(project: Project, outcome: Outcome) -> tuple[float | None, str]:
    """Return the points lost in the main figure, or None if they can no longer be told, and a sentence on them."""
    from edgekiln.store.publish import read_latest  # it loads fsspec, which most builds do not need

    previous = project.config.publish and read_latest(project.config.publish.to, outcome.name)
    if not previous:
        return 0, "No version has been published, so there is none to fall below."
    before: dict[str, Any] = previous.summary.get("accuracy") or {}
    now, version = outcome.headline or {}, f"the last published version, {previous.version}"
    # A detector is held to its labels alone.
    keys = [key for key in MAIN_FIGURES if key != "agreement" or not _is_detector(outcome)]
    key = next((each for each in keys if each in before), None)
    if key is None:
        name = "AP50" if _is_detector(outcome) else "Accuracy"
        return 0, f"{name} was not measured for {version}, so there is no figure to fall below."
    if key not in now:
        return None, f"{FIGURES[key]} is no longer measured. It was {before[key]:.2f} in {version}."
    drop = round(before[key] - now[key], 2)
    change = f"fell by {drop:.2f} points from" if drop > 0 else "did not fall from"
    tightness = f" (AP50:95 was {before['ap']:.2f} and is {now['ap']:.2f})" if key == "ap50" else ""
    summary = f"{FIGURES[key]} {change} {version}: it was {before[key]:.2f} and is {now[key]:.2f}{tightness}."
    same_pictures = previous.summary.get("pictures") in (None, outcome.pictures)
    return drop, summary + ("" if same_pictures else " The two were scored on different pictures or labels.")


def _with_gate(outcome: Outcome, passed: bool, summary: str) -> Outcome:
    gate = GateRecord(name=GATE, state="passed" if passed else "failed", summary=summary)
    outcome = replace(outcome, gates=[*outcome.gates, gate])
    return outcome if passed else replace(outcome, archive=None, failure=f"The {GATE} gate failed. {summary}")
