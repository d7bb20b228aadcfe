"""Machines with TensorRT: mocks of each Jetson and GPU, and the real TensorRT for RTX.

env = machine(tmp_path / "nano", "nano")    # {"PATH": ...}, on which python3 is a Nano's
with sshd(tmp_path / "server", env) as server: ...
"""

import json
import shlex
import shutil
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

from tests.support import needs
from tests.support.pythons import python36, python_with

MOCKS = needs.ROOT / "tests" / "mocks" / "nvidia"


class Machine(NamedTuple):
    version: str
    gpu: str | None  # None: there is no driver
    capability: str | None
    module: str = "tensorrt"
    python: str = "host"  # or "3.6", or "nano": 3.6 with the numpy and OpenCV of JetPack 4.6


MACHINES = {
    "nano": Machine("8.2.1.9", "NVIDIA Tegra X1", "5.3", python="nano"),
    "xavier": Machine("8.5.2.2", "Xavier", "7.2", python="3.6"),
    "orin-jetpack6.0": Machine("8.6.2", "Orin", "8.7"),
    "orin": Machine("10.3.0", "Orin", "8.7"),
    "thor": Machine("10.13.2.6", "NVIDIA Thor", "11.0"),
    "desktop": Machine("11.0.0.114", "NVIDIA GeForce RTX 4090", "8.9"),
    "rtx": Machine("1.7.1.116", "NVIDIA GeForce RTX 4090", "8.9", module="tensorrt_rtx"),
}


def nano_python():
    return python_with("3.6", "numpy==1.13.3", "opencv-python-headless==4.1.1.26")


def real_rtx():
    """Variables under which python3 has NVIDIA's own TensorRT for RTX, and neither numpy nor OpenCV."""
    return {"PATH": f"{python_with('3.11', 'tensorrt-rtx-cu12==1.7.1.116').parent}:/usr/bin:/bin"}


def machine(folder, name, fault="", **changes):
    """Variables under which python3 is that of `MACHINES[name]`, with any fields changed. See the mock for faults."""
    chosen, folder = MACHINES[name]._replace(**changes), Path(folder)
    for part in ("bin", "lib"):
        (folder / part).mkdir(parents=True)
    shutil.copyfile(MOCKS / "module.py", folder / "lib" / f"{chosen.module}.py")
    if chosen.gpu:
        compiler = needs.program("gcc", "gcc")
        subprocess.run(
            [compiler, "-shared", "-fPIC", "-o", folder / "lib/libcuda.so.1", MOCKS / "libcuda.c"], check=True
        )
    variables = {
        "PYTHONPATH": folder / "lib",
        "LD_LIBRARY_PATH": folder / "lib",
        "MOCK_TENSORRT": chosen.version,
        "MOCK_GPU": chosen.gpu,
        "MOCK_CAPABILITY": chosen.capability,
        "MOCK_FAULT": fault,
        "MOCK_HOST_PYTHON": sys.executable,
        "MOCK_WORKER": MOCKS / "worker.py",
    }
    python = {"host": lambda: sys.executable, "3.6": python36, "nano": nano_python}[chosen.python]()
    exports = "".join(f"export {key}={shlex.quote(str(value))}\n" for key, value in variables.items())
    (folder / "bin/python3").write_text(f'#!/bin/sh\n{exports}exec {shlex.quote(str(python))} "$@"\n')
    (folder / "bin/python3").chmod(0o755)
    return {"PATH": f"{folder / 'bin'}:/usr/bin:/bin"}


def build_settings(engine):
    """What the mock was asked for when it made this stand-in for an engine."""
    return json.loads(engine.read_bytes().partition(b"\n")[0])
