"""Gives the verdict on a target. It succeeds whatever that is, so that a failed build still gets its report."""

import logging
from functools import partial
from pathlib import Path

from edgekiln.evaluate.accuracy import compare, detections_from_json
from edgekiln.evaluate.datasets import load_dataset
from edgekiln.evaluate.diagnosis import Circumstances, label_trouble
from edgekiln.evaluate.gates import accuracy_gate
from edgekiln.evaluate.judgement import judge
from edgekiln.records.verdict import GateRecord, Limits, Verdict
from edgekiln.steps.detect_float import detect_with_model
from edgekiln.steps.runner import Step, run_step
from edgekiln.store.records import read_json, write_json

log = logging.getLogger(__name__)


def judge_gates(
    step: Step,
    checks: Path,
    export: Path,
    limits: Limits | None,
    pictures: Path | None = None,
    original: Path | None = None,
    shipped: Path | None = None,
    precision: str = "int8",
    model: Path | None = None,
    calibration: Path | None = None,
) -> None:
    """`model` and `calibration` are read only to explain a failure."""
    described, accuracy, judged_by, build = read_json(export), None, None, None
    if limits and pictures and original and shipped:
        dataset, spec = load_dataset(pictures), described["spec"]
        found = detections_from_json(read_json(original) | read_json(shipped))
        accuracy = compare(dataset, spec["labels"], found, spec["outputs"])
        judgement = judge(accuracy, limits)
        judged_by = judgement.judged_by
        if trouble := label_trouble(judgement, accuracy):
            log.warning("%s", trouble)
        detect = partial(detect_with_model, model, threads=step.threads) if model else None
        build = Circumstances(precision, dataset, load_dataset(calibration) if calibration else None, detect)
    gates: list[GateRecord] = [*read_json(checks), accuracy_gate(accuracy, limits, described["layers"], build).record()]
    passed = all(gate["state"] != "failed" for gate in gates)
    write_json(step.out / "verdict.json", Verdict(passed=passed, gates=gates, accuracy=accuracy, judged_by=judged_by))


if __name__ == "__main__":
    run_step(judge_gates)
