"""The lines that end a build, and the list of what can be built."""

import textwrap
from collections.abc import Iterator, Sequence

from edgekiln.plan.outcomes import Outcome
from edgekiln.plan.project import Project


def summarize(outcomes: Sequence[Outcome]) -> str:
    """Failures come last, so that the cause and the next step are what stays on the screen."""
    ordered = sorted(outcomes, key=lambda outcome: outcome.archive is None)
    return "\n".join(line for outcome in ordered for line in _lines(outcome))


def _lines(outcome: Outcome) -> Iterator[str]:
    if outcome.archive is None:
        yield f"{outcome.name}: FAILED"
        yield textwrap.indent(outcome.failure or "", "  ")
        return
    yield f"{outcome.name}: ready"
    yield f"  archive   {outcome.archive}"
    for gate in outcome.verdict["gates"] if outcome.verdict else []:
        if gate["name"] == "accuracy":
            yield f"  accuracy  {'Not measured. ' * (gate['state'] == 'not run')}{gate['summary']}"
    yield f"  report    {outcome.report}"
    yield from (f"  note      {note}" for note in outcome.notes)


def list_targets(project: Project) -> str:
    width = max(map(len, project.names), default=0)
    rows = [f"  {name:<{width}}  {project.describe(name)}" for name in project.names]
    return "\n".join(["Name what to build, as in `snakemake --cores 4 demo`:", *rows])
