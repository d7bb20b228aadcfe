"""Writes a target's report.html. It comes before the kit, so that a failed build has one too."""

from pathlib import Path
from typing import Any

from edgekiln.config.layout import REPORT
from edgekiln.evaluate.accuracy import detections_from_json
from edgekiln.evaluate.datasets import load_dataset
from edgekiln.report.gallery import choose_pairs
from edgekiln.report.target import Build, render_report
from edgekiln.steps.provenance import collect_warnings, describe_build
from edgekiln.steps.runner import Step, run_step
from edgekiln.store.records import read_json


def write_report(
    step: Step,
    verdict: Path,
    export: Path,
    records: list[Path],
    picture: Path,
    target: str,
    device: str,
    precision: str,
    recipe: dict[str, Any],
    pictures: Path | None = None,
    original: Path | None = None,
    shipped: Path | None = None,
) -> None:
    described, gallery = read_json(export), None
    if pictures and original and shipped and (samples := load_dataset(pictures).samples):
        found = detections_from_json(read_json(original) | read_json(shipped))
        gallery = choose_pairs(samples, found["float"], found["shipped"], described["spec"]["labels"])
    build = Build(
        target=target,
        device=device,
        precision=precision,
        verdict=read_json(verdict),
        export=described,
        provenance=describe_build(recipe, records),
        warnings=collect_warnings(records),
        picture=picture.read_bytes(),
        gallery=gallery,
    )
    (step.out / REPORT).write_text(render_report(build), encoding="utf-8")


if __name__ == "__main__":
    run_step(write_report)
