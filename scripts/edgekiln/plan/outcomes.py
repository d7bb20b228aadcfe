"""How each goal of a build ended, read from what its steps left behind."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from edgekiln.config.devices import DEVICES
from edgekiln.config.schema import KIT_SUFFIX
from edgekiln.plan.project import Project
from edgekiln.records.export import Export
from edgekiln.records.files import FAILURE_SUFFIX, RECORD, read_json
from edgekiln.records.jobs import Job
from edgekiln.records.steps import EXPORT_FILE
from edgekiln.records.verdict import Comparison, GateRecord, Speed, Verdict, headline


@dataclass(frozen=True)
class Outcome:
    name: str
    archive: Path | None = None  # None if the goal failed
    failure: str | None = None
    report: Path | None = None
    gates: list[GateRecord] = field(default_factory=list)  # empty if the build did not get that far
    accuracy: Comparison | None = None
    pictures: str | None = None  # the digest of the gate's pictures and labels
    notes: list[str] = field(default_factory=list)  # the steps' warnings, and changes to the model that are not exact
    speed: Speed | None = None
    export: Export | None = None  # of the file that ships
    warnings: list[str] = field(default_factory=list)  # those that no step has given

    @property
    def headline(self) -> dict[str, float] | None:
        """The overall figures, as far as they were measured."""
        return None if self.accuracy is None else headline(self.accuracy)


def failure_file(job: Job) -> Path:
    return Path(job.log).with_suffix(FAILURE_SUFFIX)


def read_outcome(project: Project, name: str, blocked: Mapping[str, str], unfinished: Collection[str]) -> Outcome:
    """`unfinished` are the logs of the jobs that were due and did not succeed. Their outputs may be stale."""
    if name in blocked:
        return Outcome(name, failure=blocked[name])
    goal = project.goals[name]
    jobs = goal.archive.job.chain

    def finished(job: Job, file: str) -> Path | None:
        path = Path(job.folder, file)
        return path if job.log not in unfinished and path.exists() else None

    records = filter(None, (finished(job, RECORD) for job in jobs))
    notes = [warning for record in records for warning in read_json(record)["warnings"]]
    exports = [export for job in jobs if (export := finished(job, EXPORT_FILE))]
    notes += [each["summary"] for export in exports[-1:] for each in read_json(export)["rewrites"] if not each["exact"]]
    archive, judged = finished(*goal.archive), finished(*goal.verdict)
    verdict: Verdict | None = read_json(judged) if judged else None
    notes += _leftovers(archive, goal.target) if archive and archive.name.endswith(".tar.gz") else []
    notes += filter(None, [DEVICES[project.config.targets[goal.target].device].caution])
    failures = [failure_file(job).read_text(encoding="utf-8") for job in jobs if failure_file(job).exists()]
    return Outcome(
        name,
        archive,
        None if archive else "\n".join(filter(None, failures)) or "It did not finish. The lines above say why.",
        finished(*goal.report),
        verdict["gates"] if verdict else [],
        verdict["accuracy"] if verdict else None,
        read_json(judged.with_name(RECORD))["inputs"].get("pictures") if judged else None,
        list(dict.fromkeys(notes)),
        verdict.get("speed") if verdict else None,
        read_json(exports[-1]) if verdict else None,
    )


def _leftovers(archive: Path, target: str) -> list[str]:
    """A new kit leaves the last bundle beside it, and a target that changes its device may leave a kit."""
    folder = archive.parent
    kinds = {folder / f"{target}.tar.gz": "bundle", folder / f"{target}{KIT_SUFFIX}.tar.gz": "kit"}
    ours = kinds.pop(archive)
    ((other, theirs),) = kinds.items()
    if not other.exists() or _origin(folder / ours) == _origin(folder / theirs):
        return []
    return [f"{other} and {folder / theirs} are from an earlier build, and the report does not describe them."]


def _origin(folder: Path) -> Any:
    try:
        return read_json(folder / "manifest.json")["provenance"]
    except (OSError, ValueError, KeyError):
        return None
