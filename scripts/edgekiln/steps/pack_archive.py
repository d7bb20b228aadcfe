"""Archives a kit or a bundle, after checking that it is still what its manifest says."""

from pathlib import Path

from edgekiln.runtime.checksums import require_intact
from edgekiln.steps.runner import Step, run_step
from edgekiln.store.pack import pack


def pack_archive(step: Step, manifest: Path, name: str) -> None:
    require_intact(manifest.parent, allow_extra=False)
    pack(manifest.parent, step.out / f"{name}.tar.gz", name)


if __name__ == "__main__":
    run_step(pack_archive)
