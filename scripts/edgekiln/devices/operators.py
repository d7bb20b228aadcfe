"""Plans the early check that a target's device can take its model's operators."""

from typing import TYPE_CHECKING

from edgekiln.records.jobs import Input, Job, Made
from edgekiln.records.steps import CheckOperators
from edgekiln.sources.source import source_read_by

if TYPE_CHECKING:
    from edgekiln.config.targets import Target


def plan_operator_check(target: "Target", model: Made) -> Made | None:
    """Return the file that a passed check leaves, or None if the model's source has no need of one."""
    source = source_read_by(model.job.step)
    if not (source and source.has_foreign_operators):
        return None
    check = CheckOperators[Input](
        model=model,
        family=target.family,
        device=target.device,
        precision=target.chosen_precision,
        outputs=target.outputs,
    )
    return Job(check, target.model, plugins=(f"devices.{target.family}.support",)).file(CheckOperators.PASSED)
