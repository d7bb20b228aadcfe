"""What several commands take, and how those that compare end."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated

import typer

from edgekiln.errors import KilnError
from edgekiln.text import printable

BUNDLE_HELP = "A kit or bundle: its folder, or its .tar.gz."
BundlePath = Annotated[Path, typer.Argument(metavar="BUNDLE", help=BUNDLE_HELP, show_default=False)]


@contextmanager
def trouble_exits_with_2() -> Iterator[None]:
    """As for diff(1), where 1 already means that the two differ."""
    try:
        yield
    except (KilnError, OSError) as error:
        print(printable(str(error)), file=sys.stderr)
        raise typer.Exit(2) from None
