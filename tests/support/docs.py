"""The code blocks of the manual's pages, so that tests run what readers will."""

import re

from tests.support.needs import ROOT

_BLOCK = re.compile(r"(?:^<!-- not run: (?P<why>[^\n]*?) -->\n)?^```(?P<language>\w*)\n(?P<code>.*?)^```$", re.M | re.S)


def blocks(page, language):
    """A page's fenced blocks in this language, but for those after a line `<!-- not run: WHY -->`."""
    found = _BLOCK.finditer((ROOT / page).read_text(encoding="utf-8"))
    return [block["code"] for block in found if block["language"] == language and block["why"] is None]


def shell_command(page):
    """A command that runs all of a page's `sh` blocks in one shell, showing each line, and stops at a failure."""
    code = blocks(page, "sh")
    assert code, f"{page} has no commands to run"
    return ["bash", "-euxo", "pipefail", "-c", "".join(code)]
