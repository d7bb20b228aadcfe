"""Runs the kit's own `compile` script through a toolchain, just as a team would by hand."""

import os
import shutil
import socket
import sys
from contextlib import ExitStack
from pathlib import Path

from edgekiln.config import machine
from edgekiln.digest import sha256_json
from edgekiln.errors import KilnError, last_lines
from edgekiln.records.spec import Tool
from edgekiln.records.steps import CompileKit
from edgekiln.runtime.bundle.checksums import CHECKSUMS, require_intact
from edgekiln.runtime.bundle.manifest import MANIFEST, read_manifest
from edgekiln.steps.common.runner import Step, run_step
from edgekiln.steps.common.vendor import open_toolchain
from edgekiln.store.atomic import scratch_folder
from edgekiln.store.sharing import exclusively
from edgekiln.toolchains.local import Local

_FAILURE_MARK = "compile: "  # how the script begins its last words


def compile_kit(step: Step, job: CompileKit[Path]) -> None:
    manifest = read_manifest(job.kit.parent)
    _copy(job.kit.parent, step.out, list(manifest["files"]))
    with ExitStack() as stack:
        if job.tool["lock_gpu"]:
            # The tool picks kernels by timing them, so a second build on the GPU would spoil both.
            host = (job.tool["toolchain"] or {}).get("host")
            gpu = host.rpartition("@")[2] if host else [socket.gethostname(), os.environ.get("SLURM_JOB_GPUS")]
            lock = machine.home() / "locks" / f"gpu-{sha256_json(gpu)[:16]}"
            stack.enter_context(exclusively(lock, "building an engine on the same GPU"))
        _run_script(job.tool, step.out)
    require_intact(step.out, allow_extra=False)
    if read_manifest(step.out)["kind"] != "bundle":
        raise KilnError("The toolchain reported success, but the kit came back uncompiled. Check the toolchain.")


def identify_tool(step: Step, job: CompileKit[Path]) -> str:
    """Return the image's digest, and what the kit's script says of the tool and the GPU that it would use."""
    manifest = read_manifest(job.kit.parent)
    with scratch_folder(step.out.parent) as scratch:
        _copy(
            job.kit.parent,
            scratch / "kit",
            [name for name in manifest["files"] if name.startswith(("runtime/", "compile"))],
        )
        said = _run_script(job.tool, scratch / "kit", "--identity")
    version = said.strip().rpartition("\n")[2]
    return f"{open_toolchain(job.tool)[0].identity()} {version}".strip()


def _copy(kit: Path, folder: Path, names: list[str]) -> None:
    for name in [*names, MANIFEST, CHECKSUMS]:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        if (kit / name).exists():  # the script itself names what is missing
            shutil.copy(kit / name, folder / name)


def _run_script(tool: Tool, folder: Path, *arguments: str) -> str:
    toolchain, timeout = open_toolchain(tool)
    python = ["env", f"PYTHON={sys.executable}"] if isinstance(toolchain, Local) and tool["own_python"] else []
    returncode, output = toolchain.run(folder, [*python, "sh", "./compile", *arguments], timeout=timeout)
    if returncode:
        _, mark, cause = f"\n{output}".rpartition(f"\n{_FAILURE_MARK}")
        cause = cause if mark else f"It exited with status {returncode}, after:\n{last_lines(output)}"
        raise KilnError(f"The kit did not compile on {toolchain.describe()}. {cause.strip()}")
    return output


if __name__ == "__main__":
    run_step(CompileKit, compile_kit, identity=identify_tool)
