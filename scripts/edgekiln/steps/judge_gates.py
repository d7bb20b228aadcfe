"""Gives the verdict on a target. It succeeds whatever that is, so that a failed build still gets its report."""

from pathlib import Path

from edgekiln.datasets.dataset import load_dataset
from edgekiln.records.files import read_json, write_json
from edgekiln.records.speed import speed_gate
from edgekiln.records.steps import (
    JudgeGates,
)
from edgekiln.records.verdict import GateRecord, Verdict
from edgekiln.runtime.tasks.spec import Spec
from edgekiln.steps.common.exports import (
    read_export,
)
from edgekiln.steps.common.results import read_results, run_in_float
from edgekiln.steps.common.runner import Step, run_step
from edgekiln.tasks.gates import unjudged_accuracy
from edgekiln.tasks.task import Assessment, Circumstances, task_of


def judge_gates(step: Step, job: JudgeGates[Path]) -> None:
    export, assessment = read_export(job.export), Assessment(unjudged_accuracy(turned_off=job.limits is None))
    if job.limits and (scored := read_results(job)):
        (dataset, results), spec, model = scored, Spec.from_json(export["spec"]), job.model
        build = Circumstances(
            job.precision,
            dataset,
            load_dataset(job.calibration) if job.calibration else None,
            (lambda pictures: run_in_float(model, pictures, step.threads)) if model else None,
        )
        assessment = task_of(spec).assess(dataset, spec, results, job.limits, export["layers"], build)
    gates: list[GateRecord] = [*read_json(job.checks), assessment.gate.record()]
    if (speed := read_json(job.speed)) and job.min_fps:
        gates.append(speed_gate(speed, job.min_fps))
    passed = all(gate["state"] != "failed" for gate in gates)
    verdict = Verdict(passed=passed, gates=gates, accuracy=assessment.accuracy, judged_by=assessment.judged_by)
    write_json(step.out / job.VERDICT, {**verdict, "speed": speed} if speed else verdict)


if __name__ == "__main__":
    run_step(JudgeGates, judge_gates)
