"""The end of a build: the checks that follow the workflow, the groups' pages, and the closing lines."""

from collections.abc import Collection, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from edgekiln.plan.checks import find_obstacle
from edgekiln.plan.outcomes import Outcome, read_outcome
from edgekiln.plan.project import DEMO, Project
from edgekiln.plan.regression import judge_drop
from edgekiln.plan.summary import summarize
from edgekiln.plan.withdrawal import withdraw
from edgekiln.records.steps import AssembleKit


class Ending(NamedTuple):
    text: str
    warnings: list[str]
    failed: bool


def end_build(
    project: Project, asked: Sequence[str], blocked: Mapping[str, str], unfinished: Collection[str]
) -> Ending:
    """`unfinished` are the logs of the jobs that were due and did not succeed."""
    published = project.published_goals(asked)
    outcomes: dict[str, Outcome] = {}
    for goal in project.goals_of(asked):
        outcome = read_outcome(project, goal, blocked, unfinished)
        is_swept = project.config.targets[project.target_of[goal]].is_swept
        outcomes[goal] = outcome if is_swept else judge_drop(project, outcome, goal in published)
    for goal, outcome in outcomes.items():
        if outcome.archive is None:
            outcomes[goal] = withdraw(project, outcome, _kit_holds(project, outcome, blocked, unfinished))
    pages, problems = [], []
    for group in (name for name in asked if name in project.config.groups):
        from edgekiln.plan.groups import finish_group  # it loads fsspec and Jinja, which most runs do not need

        page, unpublished = finish_group(project, group, [outcomes[goal] for goal in project.members(group)])
        pages.append(f"{group}: {page}")
        problems += unpublished
    for sweep in (name for name in asked if name in project.config.sweeps):
        from edgekiln.plan.sweeps import finish_sweep

        pages.append(finish_sweep(project, sweep, [outcomes[goal] for goal in project.members(sweep)]))
        outcomes = {
            goal: each for goal, each in outcomes.items() if goal not in project.members(sweep) or not each.archive
        }
    picture = project.demo_picture
    if DEMO in asked and picture and Path(picture.path).exists():
        pages.append(f"{DEMO}: its detections are drawn in {picture.path}")
    good, bad = ([each for each in outcomes.values() if bool(each.archive) == wanted] for wanted in (True, False))
    return Ending(
        "\n".join(filter(None, [summarize(good), *pages, summarize(bad), *problems])),
        [f"{each.name}: warning: {warning}" for each in outcomes.values() for warning in each.warnings],
        bool(bad or problems),
    )


def _kit_holds(project: Project, outcome: Outcome, blocked: Mapping[str, str], unfinished: Collection[str]) -> bool:
    """Whether a goal failed only for its vendor's tool."""
    if outcome.name in blocked:
        return outcome.name in project.config.targets and find_obstacle(project, outcome.name, tools=False) is None
    kits = [job for job in project.goals[outcome.name].archive.job.chain if job.step == AssembleKit.rule]
    passed = all(gate["state"] != "failed" for gate in outcome.gates)
    return passed and any(job.log not in unfinished for job in kits)
