"""Runs the kit's own `compile` script through a toolchain, just as a team would by hand."""

import os
import shutil
import socket
import sys
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from edgekiln.config import machine
from edgekiln.devices.vitis.toolchain import COMPILER
from edgekiln.errors import KilnError, last_lines
from edgekiln.runtime.checksums import CHECKSUMS, require_intact
from edgekiln.runtime.manifest import MANIFEST, read_manifest
from edgekiln.steps.runner import Step, run_step
from edgekiln.steps.vendor import open_toolchain
from edgekiln.store.atomic import scratch_folder
from edgekiln.store.digest import sha256_json
from edgekiln.store.sharing import exclusively
from edgekiln.toolchains.base import Toolchain
from edgekiln.toolchains.local import Local

_FAILURE_MARK = "compile: "  # how the script begins its last words


def compile_kit(step: Step, kit: Path) -> None:
    manifest = read_manifest(kit.parent)
    _copy(kit.parent, step.out, list(manifest["files"]))
    with ExitStack() as stack:
        if manifest["compiler"] == "tensorrt" and manifest["device"] != "rtx":
            # TensorRT picks kernels by timing them, so a second build on the GPU would spoil both.
            host = (step.local["toolchain"] or {}).get("host")
            gpu = host.rpartition("@")[2] if host else [socket.gethostname(), os.environ.get("SLURM_JOB_GPUS")]
            lock = machine.home() / "locks" / f"gpu-{sha256_json(gpu)[:16]}"
            stack.enter_context(exclusively(lock, "building an engine on the same GPU"))
        _run_script(step, step.out, manifest)
    require_intact(step.out, allow_extra=False)
    if read_manifest(step.out)["kind"] != "bundle":
        raise KilnError("The toolchain reported success, but the kit came back uncompiled. Check the toolchain.")


def identify_tool(step: Step, kit: Path) -> str:
    """The image's digest, and what the kit's script says of the tool and the GPU that it would use."""
    manifest = read_manifest(kit.parent)
    with scratch_folder(step.out.parent) as scratch:
        _copy(
            kit.parent,
            scratch / "kit",
            [name for name in manifest["files"] if name.startswith(("runtime/", "compile"))],
        )
        said = _run_script(step, scratch / "kit", manifest, "--identity")
    version = said.strip().rpartition("\n")[2]
    return f"{_toolchain(step, manifest)[0].identity()} {version}".strip()


def _copy(kit: Path, folder: Path, names: list[str]) -> None:
    for name in [*names, MANIFEST, CHECKSUMS]:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        if (kit / name).exists():  # the script itself names what is missing
            shutil.copy(kit / name, folder / name)


def _toolchain(step: Step, manifest: dict[str, Any]) -> tuple[Toolchain, float]:
    return open_toolchain(step, COMPILER if manifest["compiler"] == "vitis" else None)


def _run_script(step: Step, folder: Path, manifest: dict[str, Any], *arguments: str) -> str:
    toolchain, timeout = _toolchain(step, manifest)
    # Our own Python has protobuf for reading an xmodel, and TensorRT for RTX. Plain TensorRT is in the user's.
    ours = manifest["compiler"] == "vitis" or (manifest["device"] == "rtx" and step.local["toolchain"] is None)
    python = ["env", f"PYTHON={sys.executable}"] if isinstance(toolchain, Local) and ours else []
    returncode, output = toolchain.run(folder, [*python, "sh", "./compile", *arguments], timeout=timeout)
    if returncode:
        _, mark, cause = f"\n{output}".rpartition(f"\n{_FAILURE_MARK}")
        cause = cause if mark else f"It exited with status {returncode}, after:\n{last_lines(output)}"
        raise KilnError(f"The kit did not compile on {toolchain.describe()}. {cause.strip()}")
    return output


if __name__ == "__main__":
    run_step(compile_kit, identity=identify_tool)
