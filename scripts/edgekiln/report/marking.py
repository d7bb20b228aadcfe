"""Marks the report of a build that passed its gates and failed afterwards, so that it no longer shows a pass."""

import re
from pathlib import Path

_MARK = b"<!-- failed after its gates -->\n"
_PASSED = re.compile(r'<div class="banner (good|warn)">.*?</div>', re.DOTALL)


def marked_as_failed(report: Path, cause: str) -> bytes:
    """Return the page with the cause in place of its banner. A page that already shows a failure stays as it is."""
    from edgekiln.report.pages import render_page  # most builds need no Jinja in Snakemake's own process

    banner = render_page("sections/failure.html", cause=cause)
    page, count = _PASSED.subn(lambda _: banner, report.read_text(encoding="utf-8"), count=1)
    return _MARK * count + page.replace(": passed ·", ": failed ·", 1).encode()


def is_marked(report: Path) -> bool:
    if not report.is_file():
        return False
    with report.open("rb") as file:
        return file.read(len(_MARK)) == _MARK
