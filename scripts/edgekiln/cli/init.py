"""`edgekiln init`: a new project that uses the installed workflow."""

import shlex
from pathlib import Path
from typing import Annotated

import typer

from edgekiln.cli.output import say

ProjectFolder = Annotated[Path, typer.Option("--project", "-C", help="The folder with config.yaml.")]


def init(folder: Annotated[Path, typer.Argument(help="It is made if it does not exist.")] = Path()) -> None:
    """Start a project: a Snakefile, a commented config.yaml with its schema, and Snakemake's profiles.

    Files that are already there are kept as they are.
    """
    from edgekiln.project.scaffold import create_file, project_files

    for name, text in project_files().items():
        say(f"{'made' if create_file(folder / name, text) else 'kept'}  {folder / name}")
    say("\nNext, add your model, or build the demo:")
    if not folder.samefile("."):
        say(f"  {change_folder(folder)}")
    say("  edgekiln add MODEL.onnx --data data.yaml --device jetson-orin")
    say("  edgekiln add MODEL.cfg MODEL.weights --pictures PHOTOS")
    say("  snakemake --cores 4 demo")


def change_folder(folder: Path) -> str:
    return shlex.join(["cd", *(["--"] if str(folder).startswith("-") else []), str(folder)])
