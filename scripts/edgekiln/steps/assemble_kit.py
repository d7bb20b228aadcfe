"""Puts a kit together, or the bundle itself where no vendor's tool is needed. A failed gate stops here."""

import shutil
from pathlib import Path

from edgekiln.devices.assemble import write_kit
from edgekiln.devices.contents import KitRequest, kit_of
from edgekiln.errors import KilnError
from edgekiln.records.files import write_json
from edgekiln.records.layout import REPORT
from edgekiln.records.manifest import BuildSections, ModelSize
from edgekiln.records.steps import AssembleKit
from edgekiln.records.verdict import Verdict
from edgekiln.report.target import render_report
from edgekiln.runtime.bundle.manifest import STATEMENT, digest_files
from edgekiln.steps.common.exports import open_shipped
from edgekiln.steps.common.provenance import describe_build, slsa_statement
from edgekiln.steps.common.runner import Step, run_step


def assemble_kit(step: Step, job: AssembleKit[Path]) -> None:
    build = describe_build(job)
    verdict, export = build.verdict, build.export
    if not verdict["passed"]:
        _refuse(verdict, step.destination.parent, job.target)
    network, spec = open_shipped(job.file, job.export, job.family)
    request = KitRequest(
        job.target, job.device, job.precision, job.file, spec, job.picture, job.device_settings, export.get("license")
    )
    contents = kit_of(job.family).write_files(step.out, request)
    write_json(step.out / STATEMENT, slsa_statement(build.provenance, digest_files(step.out)))
    # This copy of the report has none of the user's pictures, since the archive is handed on.
    (step.out / REPORT).write_text(render_report(build), encoding="utf-8")
    size = ModelSize(parameters=export["parameters"], operations=export["operations"])
    sections = BuildSections(
        model={**size, "license": request.license} if request.license else size,
        rewrites=export["rewrites"],
        gates=verdict["gates"],
        accuracy=verdict["accuracy"],
        judged_by=verdict["judged_by"],
        provenance=build.provenance,
    )
    if "speed" in verdict:
        sections["speed"] = verdict["speed"]
    write_kit(step.out, request, contents, network, sections)


def remove_shipped(folder: Path, target: str) -> None:
    """Remove an earlier build's files. Beside this report, they would be taken for what it describes."""
    for name in ("kit", "bundle"):
        shutil.rmtree(folder / name, ignore_errors=True)
    for name in (f"{target}.tar.gz", f"{target}_kit.tar.gz"):
        (folder / name).unlink(missing_ok=True)


def _refuse(verdict: Verdict, folder: Path, target: str) -> None:
    remove_shipped(folder, target)
    failed = [
        f"The {gate['name']} gate failed. {gate['summary']}" for gate in verdict["gates"] if gate["state"] == "failed"
    ]
    raise KilnError("\n".join([*failed, f"Nothing was shipped. The report is {folder / REPORT}."]))


if __name__ == "__main__":
    run_step(AssembleKit, assemble_kit)
