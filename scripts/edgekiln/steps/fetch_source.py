"""Downloads a source, or takes it out of an archive, and checks it. The store keeps downloads by itself."""

import json
import os
from pathlib import Path

from edgekiln.config import machine
from edgekiln.steps.runner import Step, run_step
from edgekiln.store.pins import pinned
from edgekiln.store.sources import Source, fetch


def fetch_source(step: Step, file: Path | None = None) -> None:
    origin = {"path": str(file.absolute())} if file else {"urls": tuple(json.loads(os.environ[step.local["urls_in"]]))}
    source = Source(**step.local["source"] | origin)
    lock_file = Path(step.local["lock_file"]).absolute()
    fetch(
        source,
        step.out / "file",
        cache=machine.cache(),
        mirrors=machine.mirrors(),
        lock_file=lock_file,
        label=step.local["key"],
    )
    step.facts["pin"] = pinned(lock_file, source.urls)


if __name__ == "__main__":
    run_step(fetch_source, cached=False)
