"""Writes a target's report.html. It comes before the kit, so that a failed build has one too."""

from dataclasses import replace
from pathlib import Path

from edgekiln.records.steps import (
    WriteReport,
)
from edgekiln.report.target import render_report
from edgekiln.runtime.tasks.spec import Spec
from edgekiln.steps.common.provenance import describe_build
from edgekiln.steps.common.results import read_results
from edgekiln.steps.common.runner import Step, run_step
from edgekiln.tasks.task import task_of


def write_report(step: Step, job: WriteReport[Path]) -> None:
    build = replace(describe_build(job), picture=job.picture.read_bytes())
    if scored := read_results(job):
        (dataset, results), spec = scored, Spec.from_json(build.export["spec"])
        build = replace(build, gallery=task_of(spec).gallery(dataset, spec, results))
    (step.out / job.PAGE).write_text(render_report(build), encoding="utf-8")


if __name__ == "__main__":
    run_step(WriteReport, write_report)
