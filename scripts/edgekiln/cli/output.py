"""Printing results, for people or as JSON. Names come from users' files, so nothing here is read as Rich markup."""

import json
from collections.abc import Iterable, Sequence
from typing import Annotated

import typer

from edgekiln.text import printable

AsJson = Annotated[bool, typer.Option("--json", help="Print the result as JSON.")]

_UNWRAPPED = 10_000  # columns: in a pipe or a log, a row stays on one line


def say(text: str = "") -> None:
    """Print text as it is, never wrapped, so that a command in it can be pasted."""
    print(printable(text), flush=True)


def print_json(value: object) -> None:
    print(json.dumps(value, indent=2, default=str))


def print_table(rows: Iterable[Sequence[object]], header: Sequence[str] = ()) -> None:
    """Print rows in aligned columns. With no header, it suits pairs of a name and a value."""
    from rich.console import Console
    from rich.table import Column, Table
    from rich.text import Text

    cells = [[Text(printable(str(cell))) for cell in row] for row in rows]
    if not cells:
        return
    columns = [Column(Text(name), overflow="fold") for name in header or [""] * len(cells[0])]
    table = Table(*columns, show_header=bool(header), box=None, pad_edge=False)
    for row in cells:
        table.add_row(*row)
    console = Console() if Console().is_terminal else Console(width=_UNWRAPPED)
    with console.capture() as captured:
        console.print(table)
    print("\n".join(line.rstrip() for line in captured.get().splitlines()), flush=True)
