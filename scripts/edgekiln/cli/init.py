"""`edgekiln init`: a new project that uses the installed workflow."""

import shlex
from pathlib import Path
from typing import Annotated

import typer

from edgekiln.cli.output import say

ProjectFolder = Annotated[Path, typer.Option("--project", "-C", help="The folder with config.yaml.")]


def init(
    folder: Annotated[Path, typer.Argument(help="It is made if it does not exist.")] = Path(),
    nightly: Annotated[
        bool, typer.Option("--nightly", help="Also write a GitHub workflow that builds the group `nightly`.")
    ] = False,
) -> None:
    """Start a project: a Snakefile, a commented config.yaml with its schema, and Snakemake's profiles.

    Files that are already there are kept as they are.
    """
    from edgekiln.project.scaffold import create_file, project_files

    for name, text in project_files(nightly).items():
        say(f"{'made' if create_file(folder / name, text) else 'kept'}  {folder / name}")
    if nightly:
        say("\nList what to build each night under `groups: nightly:`, and set the variables that the workflow names.")
    say("\nNext, add your model, or build the demo:")
    if not folder.samefile("."):
        say(f"  {change_folder(folder)}")
    say("  edgekiln add MODEL.onnx --data data.yaml --device jetson-orin")
    say("  edgekiln add MODEL.cfg MODEL.weights --pictures PHOTOS")
    say("  snakemake --cores 4 demo")


def change_folder(folder: Path) -> str:
    return shlex.join(["cd", *(["--"] if str(folder).startswith("-") else []), str(folder)])
