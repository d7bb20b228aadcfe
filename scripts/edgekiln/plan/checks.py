"""What would stop a goal on this machine, found before any download: a missing file, or a missing vendor tool."""

import os
import shutil
import subprocess
from functools import cache

from edgekiln.config import machine
from edgekiln.config.fields import not_found
from edgekiln.config.schema import KIT_SUFFIX
from edgekiln.devices.tensorrt.toolchain import how_to_get_one
from edgekiln.devices.vitis import toolchain as vitis
from edgekiln.errors import KilnError
from edgekiln.plan.jobs import Given, Job
from edgekiln.plan.project import Project
from edgekiln.toolchains.select import discover, from_settings

_VITIS_PROGRAMS = {"quantize_vai_q": vitis.QUANTIZER, "compile_kit": vitis.COMPILER}


def find_obstacle(project: Project, name: str, *, tools: bool = True) -> str | None:
    """Why this target or kit cannot be built, or None. Without `tools`, only its files are looked at."""
    if name in project.faults:
        return project.faults[name]
    jobs = project.goals[name].archive.job.chain
    given = {each for job in jobs for _, each in job.named_inputs() if isinstance(each, Given)}
    obstacles = [f"{each.key}: {not_found(each.path)}" for each in sorted(given) if not os.path.exists(each.path)]
    if tools:
        lacks = (_missing_tool(project, project.target_of[name], job) for job in jobs if "toolchain" in job.local)
        obstacles += [lack for lack in lacks if lack][:1]
    return "\n".join(obstacles) or None


def _missing_tool(project: Project, name: str, job: Job) -> str | None:
    target, settings, path = project.config.targets[name], job.local["toolchain"], machine.users_path()
    way_round = f"{name}{KIT_SUFFIX} stops before the compiler, and needs no vendor tool."
    if target.quantizer == vitis.QUANTIZER:
        way_round = f"With `quantizer: edgekiln`, {way_round}"
    if settings and settings["run"] != "local":
        try:
            from_settings(settings, path=path).check()
        except KilnError as error:
            return f"{error}\n{way_round}"
        return None
    if target.family == "vitis":
        program = _VITIS_PROGRAMS[job.step]
        if shutil.which(program, path=path) or (not settings and _can_discover(program, path)):
            return None
        return f"{program} was not found, on PATH or in a container image.\n{vitis.how_to_get(program)}\n{way_round}"
    if settings or target.device == "rtx" or (target.device == "nvidia-gpu" and has_tensorrt(path)):
        return None
    return how_to_get_one(name, target.device)


@cache
def _can_discover(program: str, path: str | None) -> bool:
    return discover(program, vitis.IMAGES, path=path) is not None


@cache
def has_tensorrt(path: str | None) -> bool:
    python = shutil.which(os.environ.get("PYTHON", "python3"), path=path)
    probe = "import importlib.util, sys; sys.exit(importlib.util.find_spec('tensorrt') is None)"
    return (
        python is not None and subprocess.run([python, "-c", probe], capture_output=True, check=False).returncode == 0
    )
