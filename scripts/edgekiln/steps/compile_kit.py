"""Runs the kit's own `compile` script through a toolchain, just as a team would by hand."""

import os
import socket
from contextlib import ExitStack
from pathlib import Path

from edgekiln.config import machine
from edgekiln.digest import sha256_json
from edgekiln.errors import KilnError
from edgekiln.records.steps import CompileKit
from edgekiln.runtime.bundle.checksums import require_intact
from edgekiln.runtime.bundle.manifest import read_manifest
from edgekiln.steps.common.runner import Step, run_step
from edgekiln.store.atomic import scratch_folder
from edgekiln.store.sharing import exclusively
from edgekiln.toolchains.vendor import copy_kit, identify_compiler, run_compile


def compile_kit(step: Step, job: CompileKit[Path]) -> None:
    manifest = read_manifest(job.kit.parent)
    copy_kit(job.kit.parent, step.out, list(manifest["files"]))
    with ExitStack() as stack:
        if job.tool["lock_gpu"]:
            # The tool picks kernels by timing them, so a second build on the GPU would spoil both.
            host = (job.tool["toolchain"] or {}).get("host")
            gpu = host.rpartition("@")[2] if host else [socket.gethostname(), os.environ.get("SLURM_JOB_GPUS")]
            lock = machine.home() / "locks" / f"gpu-{sha256_json(gpu)[:16]}"
            stack.enter_context(exclusively(lock, "building an engine on the same GPU"))
        run_compile(job.tool, step.out)
    require_intact(step.out, allow_extra=False)
    if read_manifest(step.out)["kind"] != "bundle":
        raise KilnError("The toolchain reported success, but the kit came back uncompiled. Check the toolchain.")


def identify_tool(step: Step, job: CompileKit[Path]) -> str:
    with scratch_folder(step.out.parent) as scratch:
        return identify_compiler(job.tool, job.kit.parent, scratch)


if __name__ == "__main__":
    run_step(CompileKit, compile_kit, identity=identify_tool)
