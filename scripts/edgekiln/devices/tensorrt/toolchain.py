"""Finding TensorRT, and how to give a target a toolchain. Planning imports this, so it needs no library."""

import os
import shutil
import subprocess
from functools import cache

from edgekiln.config.devices import DEVICES


def how_to_get_one(target: str, device: str) -> str:
    """The advice for a Jetson or `nvidia-gpu` target that has no toolchain."""
    jetson = DEVICES[device].capability is not None
    name, needs = (
        ("jetson", f"JetPack {DEVICES[device].jetpack} or later")
        if jetson
        else ("gpu", "TensorRT 8.2 or later for python3")
    )
    local = "" if jetson else "    # or {run: local}, if it is this machine"
    return f"""\
A TensorRT engine must be built on the GPU that will run it, so {target} needs a {DEVICES[device].title} that has \
{needs}. Name it in config.yaml:

    toolchains:
      {name}: {{run: ssh, host: USER@HOST}}{local}
    targets:
      {target}: {{..., toolchain: {name}}}

Or build {target}_kit, which needs no GPU, then unpack it there and run ./compile."""


@cache
def has_tensorrt(path: str | None) -> bool:
    python = shutil.which(os.environ.get("PYTHON", "python3"), path=path)
    probe = "import importlib.util, sys; sys.exit(importlib.util.find_spec('tensorrt') is None)"
    return (
        python is not None and subprocess.run([python, "-c", probe], capture_output=True, check=False).returncode == 0
    )
