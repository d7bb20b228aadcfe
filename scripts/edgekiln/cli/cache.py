"""`edgekiln cache`."""

import re
from collections.abc import Callable, Mapping
from datetime import datetime, timedelta
from typing import TYPE_CHECKING, Annotated, Any

import typer

from edgekiln.cli.output import AsJson, print_json, print_table, say
from edgekiln.config import machine
from edgekiln.errors import KilnError

if TYPE_CHECKING:
    from edgekiln.store.upkeep import Entry

app = typer.Typer(help="Show or prune the cache of downloads and step outputs. EDGEKILN_CACHE says where it is.")


@app.callback(invoke_without_command=True)
def _show_by_default(context: typer.Context, as_json: AsJson = False) -> None:
    if context.invoked_subcommand is None:
        show(as_json)


@app.command()
def show(as_json: AsJson = False) -> None:
    """Show what the cache holds, by step. This is the default."""
    from edgekiln.store.upkeep import entries

    root, groups = machine.cache(), dict[str, list["Entry"]]()
    listed = entries(root)
    for entry in listed:
        groups.setdefault(entry.name if entry.kind == "step" else "downloads", []).append(entry)
    rows, total = {name: _summary(groups[name]) for name in sorted(groups)}, _summary(listed)
    if as_json:
        print_json({"folder": root, **total, "contents": rows})
        return
    print_table(
        ((name, row["entries"], _size(row["bytes"]), row["last_used"]) for name, row in rows.items()),
        header=("", "Entries", "Size", "Last used"),
    )
    say(f"{root} holds {_amount(total)}.")


@app.command()
def prune(
    older_than: Annotated[
        str | None, typer.Option(metavar="AGE", help="Remove what was last used before this, as in 12h, 30d or 8w.")
    ] = None,
    max_size: Annotated[
        str | None, typer.Option(metavar="SIZE", help="Remove the longest unused until this is left, as in 20GB.")
    ] = None,
    everything: Annotated[bool, typer.Option("--all", help="Remove everything.")] = False,
    as_json: AsJson = False,
) -> None:
    """Remove step outputs and downloads. A build makes or fetches again what it needs."""
    from humanfriendly import parse_size, parse_timespan

    from edgekiln.store import upkeep

    if everything == (older_than is not None or max_size is not None):
        raise KilnError("Say what to remove: --older-than AGE, --max-size SIZE or both of these, or else --all.")
    age = (
        None
        if older_than is None
        else timedelta(seconds=_quantity(older_than, parse_timespan, "[hdw]", "an age such as 30d"))
    )
    limit = (
        None
        if max_size is None
        else int(_quantity(max_size, parse_size, "b|[kmgt](i?b)?", "a size such as 500MB or 20GiB"))
    )
    root = machine.cache()
    before = upkeep.total_size(upkeep.entries(root))
    removed = upkeep.prune(root, age, -1 if everything else limit)  # below zero, so that empty entries go too
    left = _summary(upkeep.entries(root))
    gone = {"entries": len(removed), "bytes": max(before - left["bytes"], 0)}
    if as_json:
        print_json({"folder": root, "removed": gone, "left": left})
    else:
        say(f"Removed {_amount(gone)}. {root} now holds {_amount(left)}.")


def _summary(listed: list["Entry"]) -> dict[str, Any]:
    from edgekiln.store.upkeep import total_size

    last_used = datetime.fromtimestamp(listed[-1].last_used).date().isoformat() if listed else None
    return {"entries": len(listed), "bytes": total_size(listed), "last_used": last_used}


def _quantity(text: str, parse: Callable[[str], float], units: str, expected: str) -> float:
    """A unit is required: a bare 30 could mean days to one person and empty the cache for another."""
    if not re.fullmatch(rf"[0-9]{{1,7}}(\.[0-9]+)? ?({units})", text.strip().lower()):
        raise KilnError(f"Found {text!r}, and expected {expected}.")
    return parse(text)


def _amount(summary: Mapping[str, Any]) -> str:
    return f"{summary['entries']} {'entry' if summary['entries'] == 1 else 'entries'} ({_size(summary['bytes'])})"


def _size(count: int) -> str:
    from rich.filesize import decimal

    return decimal(count)
