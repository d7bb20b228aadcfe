"""The one exception that users are meant to read, and help for wording it."""

import difflib
from collections.abc import Iterable

from edgekiln.runtime.errors import KilnError, last_lines

__all__ = ["KilnError", "did_you_mean", "last_lines"]


def did_you_mean(word: str, choices: Iterable[str], likeness: float = 0.6) -> str:
    """Return a sentence that offers the nearest choice, with a space before it, or nothing if none is near."""
    by_lower_case = {choice.lower(): choice for choice in choices}
    near = difflib.get_close_matches(word.lower(), by_lower_case, n=1, cutoff=likeness)
    return f" Did you mean '{by_lower_case[near[0]]}'?" if near else ""
