"""`edgekiln diff`."""

from pathlib import Path
from typing import Annotated

import typer

from edgekiln.cli.arguments import BUNDLE_HELP, trouble_exits_with_2
from edgekiln.cli.output import AsJson, print_json, say

_LINES_A_SECTION = 15


def diff(
    first: Annotated[Path, typer.Argument(metavar="A", help=BUNDLE_HELP, show_default=False)],
    second: Annotated[Path, typer.Argument(metavar="B", help="Another.", show_default=False)],
    everything: Annotated[bool, typer.Option("--all", help="Do not cut long sections short.")] = False,
    as_json: AsJson = False,
) -> None:
    """Say what changed between two kits or bundles.

    Opens with the overall accuracy and the gates of both. Then it compares their inputs, settings, tools, rewrites,
    gates, accuracy and files. As for diff, the exit status is 0 if they are the same, 1 if they differ, and 2 if one
    cannot be read or is damaged.
    """
    from edgekiln.bundles.changes import compare_manifests, overall
    from edgekiln.bundles.opening import open_bundle

    with trouble_exits_with_2(), open_bundle(first) as before, open_bundle(second) as after:
        sections = compare_manifests(before.manifest, after.manifest)
        headline = overall(before.manifest, after.manifest)
    if as_json:
        listed = {section: [change._asdict() for change in found] for section, found in sections.items()}
        print_json({"same": not sections, "overall": [each._asdict() for each in headline], "changes": listed})
    elif not sections:
        say("They are the same.")
    else:
        if headline:
            say("\n  ".join(["overall:", *map(str, headline)]))
        for section, found in sections.items():
            shown = found if everything else found[:_LINES_A_SECTION]
            rest = [f"and {len(found) - len(shown)} more, which --all shows"] if len(shown) < len(found) else []
            say("\n  ".join([f"{section}:", *map(str, shown), *rest]))
    raise typer.Exit(1 if sections else 0)
