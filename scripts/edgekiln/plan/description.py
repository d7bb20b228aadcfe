"""A job as its step gets it on the command line. Snakemake starts the step again when this changes."""

import os
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

from edgekiln.datasets.files import LIST_SUFFIXES, Folder, ListFile
from edgekiln.digest import sha256_json
from edgekiln.errors import KilnError
from edgekiln.plan.code import code_digest, environment_digest, host_digest
from edgekiln.records.jobs import Given, Job
from edgekiln.records.manifest import Environment


def describe_job(job: Job, root: Path, uses_conda: bool) -> dict[str, Any]:
    """`root` is the workflow's folder."""
    environment = (
        Environment(name="host", sha256=host_digest())
        if not uses_conda
        else Environment(name=job.environment, sha256=environment_digest(root / "envs", job.environment))
    )
    return {
        "subject": job.subject,
        "inputs": [name for name, _ in job.named_inputs()],
        "values": job.spec.values("setting", "local"),
        "code": code_digest(root / "scripts" / "edgekiln", f"steps.{job.spec.module}", *job.plugins),
        "environment": environment,
        # Snakemake would miss a file that was swapped for an older one, or changed inside a folder.
        "stamps": [_stamp(each.path) for _, each in job.named_inputs() if isinstance(each, Given)],
    }


@cache
def _stamp(path: str) -> str:
    files = {os.path.basename(path): Path(path)}
    if os.path.isdir(path):
        files = {name: Path(path, name) for name in sorted(Folder(Path(path)).names())}
    elif path.lower().endswith(LIST_SUFFIXES):
        with suppress(KilnError):  # it is no list of pictures, or the step will say what is wrong with it
            listed = ListFile(Path(path))
            files = listed.paths | listed.labels().paths | {"": Path(path)}
    found = [(name, file.stat()) for name, file in files.items() if os.path.exists(file)]
    return sha256_json([(os.fsencode(name).hex(), each.st_size, each.st_mtime_ns) for name, each in found])[:16]
