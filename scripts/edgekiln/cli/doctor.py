"""`edgekiln doctor`: what this machine has, and which targets it can build. It installs and downloads nothing."""

import textwrap
from pathlib import Path
from typing import TYPE_CHECKING

import typer

from edgekiln import __version__
from edgekiln.cli.init import ProjectFolder
from edgekiln.cli.output import AsJson, print_json, print_table, say

if TYPE_CHECKING:
    from edgekiln.project.health import Check


def doctor(project: ProjectFolder = Path(), as_json: AsJson = False) -> None:
    """Say which toolchains were found, and which targets can be built on this machine.

    The exit status is 1 if nothing can be built, because of the config or the machine. A missing vendor tool is
    no such fault, since kits need none.
    """
    from edgekiln.project.health import check_health

    sections = check_health(project)
    ok = all(finding.ok for finding in sections["machine"])
    if as_json:
        found = {title: [finding._asdict() for finding in findings] for title, findings in sections.items()}
        print_json({"version": __version__, "ok": ok, **found})
    else:
        _print(sections)
    raise typer.Exit(0 if ok else 1)


def _print(sections: dict[str, list["Check"]]) -> None:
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
