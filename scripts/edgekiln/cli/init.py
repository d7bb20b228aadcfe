"""`edgekiln init`: a new project that uses the installed workflow."""

import json
import shlex
from pathlib import Path
from typing import Annotated

import typer

from edgekiln.cli.output import say
from edgekiln.errors import KilnError

ProjectFolder = Annotated[Path, typer.Option("--project", "-C", help="The folder with config.yaml.")]

_TEMPLATES = Path(__file__).parent / "templates"


def init(folder: Annotated[Path, typer.Argument(help="It is made if it does not exist.")] = Path()) -> None:
    """Start a project: a Snakefile, a commented config.yaml with its schema, and Snakemake's profiles.

    Files that are already there are kept as they are.
    """
    for name, text in _project_files().items():
        say(f"{'made' if _create(folder / name, text) else 'kept'}  {folder / name}")
    say("\nNext, add your model, or build the demo:")
    if not folder.samefile("."):
        say(f"  {change_folder(folder)}")
    say("  edgekiln add MODEL.cfg MODEL.weights --pictures PHOTOS")
    say("  snakemake --cores 4 demo")


def change_folder(folder: Path) -> str:
    return shlex.join(["cd", *(["--"] if str(folder).startswith("-") else []), str(folder)])


def _project_files() -> dict[str, str]:
    from edgekiln.config.reference import json_schema
    from edgekiln.plan.project import CONFIG_FILE, workflow_root

    profiles = sorted(workflow_root().glob("profiles/*/config.yaml"))
    return {
        "Snakefile": (_TEMPLATES / "Snakefile").read_text(),
        CONFIG_FILE: (_TEMPLATES / CONFIG_FILE).read_text(),
        "config.schema.json": json.dumps(json_schema(), indent=2) + "\n",
        **{str(file.relative_to(workflow_root())): file.read_text() for file in profiles},
        ".gitignore": (_TEMPLATES / "gitignore").read_text(),
    }


def _create(file: Path, text: str) -> bool:
    """Whether the file was made. Anything of that name stays, a dangling link too."""
    from edgekiln.store.atomic import staged_file

    try:
        if file.is_symlink() or file.exists():
            return False
        file.parent.mkdir(parents=True, exist_ok=True)
        with staged_file(file) as staged:
            staged.write_text(text)
    except OSError as error:
        cause = "a file has the name of its folder" if isinstance(error, FileExistsError) else error.strerror
        raise KilnError(f"{file} cannot be made: {cause}. Choose another folder.") from None
    return True
