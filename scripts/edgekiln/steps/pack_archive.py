"""Archives a kit or a bundle, after checking that it is still what its manifest says."""

from pathlib import Path

from edgekiln.records.steps import (
    PackBundle,
)
from edgekiln.runtime.bundle.checksums import require_intact
from edgekiln.steps.common.runner import Step, run_step
from edgekiln.store.pack import pack


def pack_archive(step: Step, job: PackBundle[Path]) -> None:
    require_intact(job.manifest.parent, allow_extra=False)
    pack(job.manifest.parent, step.out / f"{job.name}.tar.gz", job.name)


if __name__ == "__main__":
    run_step(PackBundle, pack_archive)
