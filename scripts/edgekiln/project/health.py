"""What this machine has, and which of a project's targets it can build. Nothing is installed or downloaded."""

import os
import shutil
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from edgekiln.config import machine
from edgekiln.config.devices import FAMILIES
from edgekiln.devices.family import planner_of
from edgekiln.errors import KilnError
from edgekiln.plan.checks import find_obstacle
from edgekiln.plan.conda import find_conda
from edgekiln.plan.project import CONFIG_FILE, Project
from edgekiln.toolchains.select import from_settings


class Check(NamedTuple):
    name: str
    ok: bool
    detail: str


def check_health(folder: Path) -> dict[str, list[Check]]:
    """Return the checks of the machine, of the toolchains and of the targets. Only the first stop every build."""
    config, project = _open_project(folder)
    basics = [_conda(), _folder("home", machine.home()), _folder("cache", machine.cache()), config]
    return {"machine": basics, "toolchains": list(_toolchains(project)), "targets": list(_targets(project))}


def _open_project(folder: Path) -> tuple[Check, Project | None]:
    if not folder.is_dir():
        raise KilnError(f"{folder} is not a folder. Give --project the folder that holds {CONFIG_FILE}.")
    file = folder.resolve() / CONFIG_FILE
    if not file.exists():
        return Check("config", True, "none here, so there is only the demo; `edgekiln init` makes one"), Project([])
    try:
        return Check("config", True, str(file)), Project([file])
    except KilnError as error:
        return Check("config", False, str(error)), None


def _conda() -> Check:
    try:
        return Check("conda", True, str(find_conda(machine.home()) or "none yet; the first build installs one"))
    except KilnError as error:
        return Check("conda", False, str(error))


def _folder(name: str, folder: Path) -> Check:
    nearest = next(each for each in (folder, *folder.parents) if os.path.exists(each))
    if not nearest.is_dir() or not os.access(nearest, os.W_OK | os.X_OK):
        return Check(name, False, f"{nearest} is no folder that you can write to. Set EDGEKILN_{name.upper()}.")
    return Check(name, True, f"{folder}, with {shutil.disk_usage(nearest).free / 1e9:.0f} GB free")


def _toolchains(project: Project | None) -> Iterator[Check]:
    path = machine.users_path()
    for family in FAMILIES:
        yield from map(Check._make, planner_of(family).survey_tools(path))
    for name, settings in project.config.toolchains.items() if project else ():
        try:
            toolchain = from_settings(settings.model_dump(), path=path)
            toolchain.check()
            yield Check(name, True, toolchain.describe())
        except KilnError as error:
            yield Check(name, False, str(error))


def _targets(project: Project | None) -> Iterator[Check]:
    if project is None:
        return
    for name in project.target_of:
        obstacle = find_obstacle(project, name)
        yield Check(name, obstacle is None, obstacle or project.describe(name))
