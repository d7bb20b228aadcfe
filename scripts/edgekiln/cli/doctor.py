"""`edgekiln doctor`: what this machine has, and which targets it can build. It installs and downloads nothing."""

import os
import shutil
import textwrap
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import typer

from edgekiln import __version__
from edgekiln.cli.init import ProjectFolder
from edgekiln.cli.output import AsJson, print_json, print_table, say
from edgekiln.config import machine
from edgekiln.errors import KilnError

if TYPE_CHECKING:
    from edgekiln.plan.project import Project


class Finding(NamedTuple):
    name: str
    ok: bool
    detail: str


def doctor(project: ProjectFolder = Path(), as_json: AsJson = False) -> None:
    """Say which toolchains were found, and which targets can be built on this machine.

    The exit status is 1 if nothing can be built, because of the config or the machine. A missing vendor tool is
    no such fault, since kits need none.
    """
    config, opened = _open_project(project)
    basics = [_conda(), _folder("home", machine.home()), _folder("cache", machine.cache()), config]
    sections = {"machine": basics, "toolchains": list(_toolchains(opened)), "targets": list(_targets(opened))}
    ok = all(finding.ok for finding in basics)
    if as_json:
        found = {title: [finding._asdict() for finding in findings] for title, findings in sections.items()}
        print_json({"version": __version__, "ok": ok, **found})
    else:
        _print(sections)
    raise typer.Exit(0 if ok else 1)


def _print(sections: dict[str, list[Finding]]) -> None:
    """Long reasons come last, and once each, however many targets they stop."""
    reasons: dict[str, list[str]] = {}
    for title, findings in sections.items():
        print_table(
            [(each.name, "yes" if each.ok else "NO", each.detail.partition("\n")[0]) for each in findings],
            (title.capitalize(), "", ""),
        )
        say()
        for each in findings:
            if "\n" in each.detail:
                reason = each.detail.replace(f"{each.name}_kit stops", "TARGET_kit stops")
                reasons.setdefault(reason, []).append(each.name)
    for reason, names in reasons.items():
        say(f"{', '.join(names)}:\n{textwrap.indent(reason, '  ')}\n")


def _open_project(folder: Path) -> tuple[Finding, "Project | None"]:
    from edgekiln.plan.project import CONFIG_FILE, Project

    if not folder.is_dir():
        raise KilnError(f"{folder} is not a folder. Give --project the folder that holds {CONFIG_FILE}.")
    file = folder.resolve() / CONFIG_FILE
    if not file.exists():
        return Finding("config", True, "none here, so there is only the demo; `edgekiln init` makes one"), Project([])
    try:
        return Finding("config", True, str(file)), Project([file])
    except KilnError as error:
        return Finding("config", False, str(error)), None


def _conda() -> Finding:
    from edgekiln.plan.conda import find_conda

    try:
        return Finding("conda", True, str(find_conda(machine.home()) or "none yet; the first build installs one"))
    except KilnError as error:
        return Finding("conda", False, str(error))


def _folder(name: str, folder: Path) -> Finding:
    nearest = next(each for each in (folder, *folder.parents) if os.path.exists(each))
    if not nearest.is_dir() or not os.access(nearest, os.W_OK | os.X_OK):
        return Finding(name, False, f"{nearest} is no folder that you can write to. Set EDGEKILN_{name.upper()}.")
    return Finding(name, True, f"{folder}, with {shutil.disk_usage(nearest).free / 1e9:.0f} GB free")


def _toolchains(project: "Project | None") -> Iterator[Finding]:
    from edgekiln.devices.vitis import toolchain as vitis
    from edgekiln.plan.checks import has_tensorrt
    from edgekiln.toolchains.select import discover, from_settings

    path = machine.users_path()
    for program in (vitis.COMPILER, vitis.QUANTIZER):
        found = discover(program, vitis.IMAGES, path=path)
        where = from_settings(found, path=path).describe() if found else "not on PATH, nor in a container image"
        yield Finding(program, bool(found), where)
    has_it = has_tensorrt(path)
    yield Finding("TensorRT", has_it, f"python3 {'has' if has_it else 'lacks'} it; only nvidia-gpu needs it here")
    for name, settings in project.config.toolchains.items() if project else ():
        try:
            toolchain = from_settings(settings.model_dump(), path=path)
            toolchain.check()
            yield Finding(name, True, toolchain.describe())
        except KilnError as error:
            yield Finding(name, False, str(error))


def _targets(project: "Project | None") -> Iterator[Finding]:
    from edgekiln.plan.checks import find_obstacle

    if project is None:
        return
    for name in project.target_of:
        obstacle = find_obstacle(project, name)
        yield Finding(name, obstacle is None, obstacle or project.describe(name))
