"""The page of a group's build. Planning imports this, so it needs Jinja2 alone."""

from collections.abc import Mapping
from typing import Any

from edgekiln.records.verdict import name_figures
from edgekiln.report.pages import render_page

_BAD_STATES = ("failed", "not published")


def render_index(summary: Mapping[str, Any]) -> str:
    """`summary` is what summary.json holds. Targets that need attention come first."""
    bad = [row for row in summary["targets"] if row["state"] in _BAD_STATES]
    good = [row for row in summary["targets"] if row["state"] not in _BAD_STATES]
    return render_page("index.html", group=summary["group"], bad=bad, good=good, name_figures=name_figures)
