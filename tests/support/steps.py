"""Runs a goal's planned jobs in this process, with the real runner and cache. It takes seconds less than Snakemake."""

import argparse
import importlib
import json
import os
from contextlib import chdir
from pathlib import Path
from unittest import mock

from edgekiln.plan.description import describe_job
from edgekiln.plan.project import Project
from edgekiln.steps.common.journal import Journal
from edgekiln.steps.common.runner import Run, fill_in


def plan(project):
    """The plan of a `tests.support.projects.Project`."""
    (project.folder / "config.yaml").write_text(json.dumps(project.config))
    return Project([project.folder / "config.yaml"])


def run_jobs(project, jobs):
    """Run these jobs in order, and return the steps that were computed and not taken from the cache."""
    computed = set()
    with chdir(project.folder), mock.patch.dict(os.environ, project.environment(), clear=True):
        for job in jobs:
            module, described = job.spec.module, describe_job(job, project.root, uses_conda=False)
            code = importlib.import_module(f"edgekiln.steps.{module}")
            inputs = [(name, Path(each.path)) for name, each in job.named_inputs()]
            output = Path(job.file(next(iter(job.spec.declared_outputs().values()))).path)
            arguments = argparse.Namespace(job=described, output=[output], threads=1, log=Path(job.log))
            arguments.log.parent.mkdir(parents=True, exist_ok=True)
            filled = fill_in(type(job.spec), inputs, json.loads(json.dumps(described["values"])))
            run = Run(getattr(code, module), filled, arguments, Journal(Path(job.log), module))
            if not run.complete(getattr(code, "identify_tool", None)) and job.spec.cached:
                computed.add(module)
    return computed


def computed_by(project, goal):
    return run_jobs(project, plan(project).goals[goal].archive.job.chain)


def judged(project, target):
    """The verdict on a target."""
    verdict = plan(project).goals[target].verdict
    run_jobs(project, verdict.job.chain)
    return json.loads((project.folder / verdict.path).read_text())
