"""What would stop a goal on this machine, found before any download: a missing file, or a missing vendor tool."""

import os
from functools import cache

from edgekiln.config import machine
from edgekiln.config.fields import not_found
from edgekiln.config.schema import KIT_SUFFIX
from edgekiln.devices.family import planner_of
from edgekiln.errors import KilnError
from edgekiln.plan.project import Project
from edgekiln.records.jobs import Given
from edgekiln.records.spec import Tool
from edgekiln.toolchains.select import discover, from_settings


def find_obstacle(project: Project, name: str, *, tools: bool = True) -> str | None:
    """Return why this target or kit cannot be built, or None. Without `tools`, only its files are looked at."""
    if name in project.faults:
        return project.faults[name]
    jobs = project.goals[name].archive.job.chain
    given = {each for job in jobs for _, each in job.named_inputs() if isinstance(each, Given)}
    obstacles = [f"{each.key}: {not_found(each.path)}" for each in sorted(given) if not os.path.exists(each.path)]
    if tools:
        lacks = (_missing_tool(project, project.target_of[name], job.tool) for job in jobs if job.tool)
        obstacles += [lack for lack in lacks if lack][:1]
    return "\n".join(obstacles) or None


def _missing_tool(project: Project, name: str, tool: Tool) -> str | None:
    target, path = project.config.targets[name], machine.users_path()
    planner, settings, search = planner_of(target.family), tool["toolchain"], tool["search"]
    way_round = (
        f"{planner.without_tools(target)}{name}{KIT_SUFFIX} stops before the compiler, and needs no vendor tool."
    )
    if settings and settings["run"] != "local":
        try:
            from_settings(settings, path=path).check()
        except KilnError as error:
            return f"{error}\n{way_round}"
        return None
    if search is None:
        return None if settings else planner.missing_tool(name, target, path)
    if _can_find(search["program"], () if settings else tuple(search["images"]), path):
        return None
    return f"{search['program']} was not found, on PATH or in a container image.\n{search['advice']}\n{way_round}"


@cache
def _can_find(program: str, images: tuple[str, ...], path: str | None) -> bool:
    return discover(program, images, path=path) is not None
