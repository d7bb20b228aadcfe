"""What an earlier run may have left that Snakemake would not notice."""

import sys
from collections.abc import Collection, Iterable
from contextlib import suppress
from pathlib import Path

from edgekiln.devices.family import Planner
from edgekiln.errors import KilnError
from edgekiln.plan.targets import Goal
from edgekiln.records.files import RECORD, TOOL_SUFFIX, read_json
from edgekiln.records.jobs import Job
from edgekiln.records.layout import WORK
from edgekiln.records.steps import FetchSource, OfferKit
from edgekiln.runtime.bundle.checksums import CHECKSUMS
from edgekiln.runtime.bundle.manifest import MANIFEST
from edgekiln.store.atomic import scratch_folder
from edgekiln.store.memo import file_stamp
from edgekiln.store.pins import pinned
from edgekiln.store.verify import verify_archive


def forget_stale_downloads(jobs: Iterable[Job], lock_file: Path) -> None:
    """A download runs again when its line in the lock file has changed or gone.

    The pin cannot be a parameter of the rule: the first run writes it, so the second would see a change.
    """
    for job in jobs:
        record = Path(job.folder, RECORD)
        is_download = job.step == FetchSource.rule and record.exists()
        if is_download and read_json(record)["facts"]["pin"] != pinned(lock_file, job.urls):
            record.unlink()
            Path(job.file(FetchSource.FILE).path).unlink(missing_ok=True)


def forget_upgraded_tools(jobs: Collection[Job], planner: Planner) -> None:
    """A step runs again when its vendor's tool is no longer the one that made its outputs."""
    for job in (job for job in jobs if job.tool):
        note = Path(job.log).with_suffix(TOOL_SUFFIX)
        if note.exists() and all(file.exists() for file in _outputs(job)):
            # If the tool cannot be reached now, what it made still stands.
            with suppress(KilnError), scratch_folder(Path(WORK)) as scratch:
                if planner.identify_tool(job.spec, scratch) not in (None, note.read_text(encoding="utf-8")):
                    # Snakemake does not remake a missing file while all that follows from it exists.
                    for file in (file for later in jobs if job in later.chain for file in _outputs(later)):
                        file.unlink(missing_ok=True)


def _outputs(job: Job) -> list[Path]:
    return [Path(job.file(output).path) for output in job.spec.declared_outputs().values()]


def forget_damaged_archives(goals: Iterable[Goal]) -> None:
    """An archive that has changed since it was packed is packed again. Snakemake sees only that it exists."""
    for goal in goals:
        archive = Path(goal.archive.path)
        if goal.archive.job.step == OfferKit.rule:
            if archive.exists() and not archive.with_name(read_json(archive)["archive"] or archive.name).exists():
                archive.unlink()
            continue
        is_packed = (
            archive.exists() and (goal.packed / CHECKSUMS).exists() and not is_older(archive, goal.packed / MANIFEST)
        )
        if is_packed and not _is_as_packed(archive, goal.packed):
            print(f"{goal.name}: warning: {archive} is damaged, so it is made again.", file=sys.stderr)
            archive.unlink()


def is_older(file: Path, other: Path) -> bool:
    return file.exists() and other.exists() and file.stat().st_mtime_ns < other.stat().st_mtime_ns


def _is_as_packed(archive: Path, folder: Path) -> bool:
    """An archive that has passed is remembered, so that a build with nothing to do stays quick."""
    stamp, note = file_stamp(archive.stat()), Path(WORK, "verified", archive.name)
    if note.exists() and note.read_text() == stamp:
        return True
    try:
        verify_archive(archive, folder)
    except KilnError:
        return False
    note.parent.mkdir(exist_ok=True)
    note.write_text(stamp)
    return True
