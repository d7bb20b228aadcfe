"""Renders the text files that go into kits."""

import math
import re
import shlex
from typing import Any

import jinja2

from edgekiln.text import printable


def render(package: str, name: str, **values: Any) -> str:
    """Render `templates/<name>` of a package. The filters `shell`, `code` and `cpp` quote for sh, Markdown and C++."""
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(package),
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    environment.filters |= {"shell": shlex.quote, "code": _code_span, "cpp": _cpp_string, "product": math.prod}
    return environment.get_template(name).render(values)


def _code_span(text: str) -> str:
    """Inside more backticks than it has in a row, and on one line, a text cannot become markup."""
    text = printable(" ".join(text.split()))
    fence = "`" * (1 + max(map(len, re.findall("`+", text)), default=0))
    return f"{fence} {text} {fence}" if "`" in text else f"`{text}`"


def _cpp_string(text: str) -> str:
    """Return a literal in plain ASCII. Octal escapes end after three digits, and an escaped ? starts no trigraph."""
    escaped = re.sub(rb'[^ -~]|["\\?]', lambda byte: b"\\%03o" % ord(byte[0]), text.encode(errors="replace"))
    return f'"{escaped.decode()}"'
