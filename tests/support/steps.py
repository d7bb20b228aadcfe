"""Runs a target's planned steps in this process, which takes seconds less than starting Snakemake."""

import importlib
import json
from pathlib import Path

from edgekiln.plan.jobs import Given
from edgekiln.plan.project import Project
from edgekiln.steps.runner import Step


def judged(project, target):
    """The verdict on a target of a `tests.support.projects.Project`."""
    (project.folder / "config.yaml").write_text(json.dumps(project.config))
    verdict = Project([project.folder / "config.yaml"]).goals[target].verdict
    for job in verdict.job.chain:
        if not (out := project.folder / job.folder).exists():
            out.mkdir(parents=True)
            inputs = {
                name: Path(each.path) if isinstance(each, Given) else project.folder / each.path
                for name, each in job.named_inputs()
            }
            function = getattr(importlib.import_module(f"edgekiln.steps.{job.step}"), job.step)
            function(Step(out, out, 1, job.local), **inputs, **job.settings)
    return json.loads((project.folder / verdict.path).read_text())
