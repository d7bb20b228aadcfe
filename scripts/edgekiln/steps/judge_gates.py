"""Gives the verdict on a target. It succeeds whatever that is, so that a failed build still gets its report."""

from pathlib import Path

from edgekiln.evaluate.accuracy import compare, detections_from_json
from edgekiln.evaluate.datasets import load_dataset
from edgekiln.evaluate.gates import Gate, accuracy_gate
from edgekiln.steps.runner import Step, run_step
from edgekiln.store.records import read_json, write_json


def judge_gates(
    step: Step,
    checks: Path,
    export: Path,
    limits: dict[str, float] | None,
    pictures: Path | None = None,
    original: Path | None = None,
    shipped: Path | None = None,
) -> None:
    described, accuracy = read_json(export), None
    if pictures and original and shipped and (dataset := load_dataset(pictures)).samples:
        found = detections_from_json(read_json(original) | read_json(shipped))
        accuracy = compare(dataset, described["spec"]["labels"], found)
    gates = [*(Gate(**each) for each in read_json(checks)), accuracy_gate(accuracy, limits, described["layers"])]
    verdict = {
        "passed": all(gate.state != "failed" for gate in gates),
        "gates": [gate._asdict() for gate in gates],
        "accuracy": accuracy,
    }
    write_json(step.out / "verdict.json", verdict)


if __name__ == "__main__":
    run_step(judge_gates)
