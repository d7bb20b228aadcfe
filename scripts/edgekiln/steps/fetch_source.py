"""Downloads a source, or takes it out of an archive, and checks it. The store keeps downloads by itself."""

import json
import os
from pathlib import Path

from edgekiln.config import machine
from edgekiln.records.steps import (
    FetchSource,
)
from edgekiln.steps.common.runner import Step, run_step
from edgekiln.store.pins import pinned
from edgekiln.store.sources import SourceFile, fetch


def fetch_source(step: Step, job: FetchSource[Path]) -> None:
    origin = {"path": str(job.file.absolute())} if job.file else {"urls": tuple(json.loads(os.environ[job.urls_in]))}
    source, lock_file = SourceFile(**job.source | origin), Path(job.lock_file).absolute()
    fetch(
        source,
        step.out / job.FILE,
        cache=machine.cache(),
        mirrors=machine.mirrors(),
        lock_file=lock_file,
        label=job.key,
    )
    step.facts["pin"] = pinned(lock_file, source.urls)


if __name__ == "__main__":
    run_step(FetchSource, fetch_source)
