"""After a failed build, takes out of artifacts/ whatever could be mistaken for its result."""

import shutil
from collections.abc import Collection
from dataclasses import replace
from pathlib import Path

from edgekiln.config.schema import KIT_SUFFIX
from edgekiln.plan.outcomes import Outcome
from edgekiln.plan.project import Project
from edgekiln.plan.stale import is_older
from edgekiln.records.layout import ARTIFACTS, REPORT, WORK
from edgekiln.report.marking import is_marked, marked_as_failed
from edgekiln.runtime.bundle.manifest import MANIFEST
from edgekiln.store.atomic import staged_file


def withdraw(project: Project, outcome: Outcome, keep_kit: bool) -> Outcome:
    """Move a failed goal's earlier files to .edgekiln/withdrawn/, and say so in its failure.

    `keep_kit` is for a failure at the compiler, after which the kit and the report still hold. Otherwise a report of
    this build stays too, and is marked if it shows a pass.
    """
    target = project.target_of[outcome.name]
    folder, aside = Path(ARTIFACTS, target), Path(WORK, "withdrawn", target)
    names, kit_archive = ["bundle", f"{target}.tar.gz"], f"{target}{KIT_SUFFIX}.tar.gz"
    if not keep_kit:
        names += ["kit", kit_archive, *([] if outcome.report else [REPORT])]
        if outcome.report:
            with staged_file(outcome.report) as staged:
                staged.write_bytes(marked_as_failed(outcome.report, outcome.failure or ""))
    elif is_older(folder / kit_archive, folder / "kit" / MANIFEST):
        names.append(kit_archive)
    stale = [folder / name for name in names if (folder / name).is_file() or any((folder / name).glob("*"))]
    if not stale:
        return outcome
    shutil.rmtree(aside, ignore_errors=True)
    aside.mkdir(parents=True)
    for path in stale:
        shutil.move(path, aside / path.name)
    return replace(outcome, failure=f"{outcome.failure}\nThe files that it had in {folder} were moved to {aside}.")


def forget_marked_reports(project: Project, goals: Collection[str]) -> None:
    """Delete the reports that `withdraw` marked, since Snakemake would take them for up to date."""
    for goal in goals:
        if is_marked(report := Path(project.goals[goal].report.path)):
            report.unlink()
