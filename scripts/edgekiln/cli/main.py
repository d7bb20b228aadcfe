"""The `edgekiln` command's table of contents.

Every command's module is imported here, so each imports its heavy libraries inside the command: `--help` stays quick.
"""

import logging
import sys
from typing import Annotated

import typer

from edgekiln import __version__
from edgekiln.cli import cache
from edgekiln.cli.add import add
from edgekiln.cli.deploy import deploy
from edgekiln.cli.detect import detect
from edgekiln.cli.diff import diff
from edgekiln.cli.doctor import doctor
from edgekiln.cli.init import init
from edgekiln.cli.inspect import inspect
from edgekiln.cli.reproduce import reproduce
from edgekiln.cli.verify import verify
from edgekiln.errors import KilnError
from edgekiln.text import printable

app = typer.Typer(
    help="What is not a build: set up a project, and check, try and ship what Snakemake made.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode="markdown",
    context_settings={"help_option_names": ["-h", "--help"]},
)
for command in (init, add, doctor, inspect, detect, verify, diff, reproduce, deploy):
    app.command()(command)
app.add_typer(cache.app, name="cache")


def _print_version(wanted: bool) -> None:
    if wanted:
        print(f"edgekiln {__version__}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool, typer.Option("--version", help="Print the version and stop.", callback=_print_version, is_eager=True)
    ] = False,
) -> None:
    pass


def main() -> None:
    """Run the command line. Results go to standard output; progress and faults go to standard error."""
    logging.basicConfig(format="%(message)s")
    logging.getLogger("edgekiln").setLevel(logging.INFO)
    try:
        app(prog_name="edgekiln")
    except (KilnError, OSError) as error:
        print(printable(str(error)), file=sys.stderr)
        sys.exit(1)
