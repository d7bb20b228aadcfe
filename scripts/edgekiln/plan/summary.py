"""The lines that end a build, and the list of what can be built."""

import textwrap
from collections.abc import Iterator, Sequence

from edgekiln.plan.outcomes import Outcome
from edgekiln.plan.project import Project
from edgekiln.records.speed import describe_speed
from edgekiln.records.verdict import describe_states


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
    yield f"  gates     {describe_states(outcome.gates)}"
    for summary in (gate["summary"] for gate in outcome.gates if gate["name"] == "accuracy"):
        figures = summary.partition("\n")[0]  # a line on the labels is among the notes
        yield f"  accuracy  {figures if outcome.accuracy else f'Not measured. {figures}'}"
    if outcome.speed:
        yield f"  speed     {describe_speed(outcome.speed)}"
    yield f"  report    {outcome.report}"
    yield from (f"  note      {note}" for note in outcome.notes)


def list_targets(project: Project) -> str:
    width = max(map(len, project.names), default=0)
    rows = [f"  {name:<{width}}  {project.describe(name)}" for name in project.names]
    return "\n".join(["Name what to build, as in `snakemake --cores 4 demo`:", *rows])
