"""Puts a kit together, or the bundle itself where no vendor's tool is needed. A failed gate stops here."""

import shutil
from pathlib import Path
from typing import Any

from edgekiln.config.layout import REPORT
from edgekiln.devices.assemble import write_kit
from edgekiln.devices.contents import Request
from edgekiln.errors import KilnError
from edgekiln.report.target import Build, render_report
from edgekiln.runtime.manifest import STATEMENT, digest_files
from edgekiln.steps.exports import device_package, open_shipped
from edgekiln.steps.provenance import collect_warnings, describe_build, slsa_statement
from edgekiln.steps.runner import Step, run_step
from edgekiln.store.records import read_json, write_json


def assemble_kit(
    step: Step,
    file: Path,
    export: Path,
    picture: Path,
    verdict: Path,
    records: list[Path],
    target: str,
    device: str,
    precision: str,
    family: str,
    device_settings: dict[str, Any],
    recipe: dict[str, Any],
) -> None:
    judged, described = read_json(verdict), read_json(export)
    if not judged["passed"]:
        _refuse(judged, step.destination.parent, target)
    network, spec = open_shipped(file, export, family)
    request = Request(target, device, precision, file, spec, picture, device_settings)
    contents = device_package(family).write_files(step.out, request)
    provenance = describe_build(recipe, records)
    write_json(step.out / STATEMENT, slsa_statement(provenance, digest_files(step.out)))
    # This copy of the report has none of the user's pictures, since the archive is handed on.
    page = render_report(Build(target, device, precision, judged, described, provenance, collect_warnings(records)))
    (step.out / REPORT).write_text(page, encoding="utf-8")
    sections = {
        "model": {key: described[key] for key in ("parameters", "operations")},
        "rewrites": described["rewrites"],
        "gates": judged["gates"],
        "accuracy": judged["accuracy"],
        "judged_by": judged["judged_by"],
        "provenance": provenance,
    }
    write_kit(step.out, request, contents, network, sections)


def _refuse(verdict: dict[str, Any], folder: Path, target: str) -> None:
    """An earlier build's files go too. Beside this report, they would be taken for what it describes."""
    for name in ("kit", "bundle"):
        shutil.rmtree(folder / name, ignore_errors=True)
    for name in (f"{target}.tar.gz", f"{target}_kit.tar.gz"):
        (folder / name).unlink(missing_ok=True)
    failed = [
        f"The {gate['name']} gate failed. {gate['summary']}" for gate in verdict["gates"] if gate["state"] == "failed"
    ]
    raise KilnError("\n".join([*failed, f"Nothing was shipped. The report is {folder / REPORT}."]))


if __name__ == "__main__":
    run_step(assemble_kit)
