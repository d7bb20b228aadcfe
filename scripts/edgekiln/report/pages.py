"""Fills in the pages' templates, so that whatever came from a user's files stays text."""

import re
from typing import Any

import jinja2

# Control characters, those that reverse the text around them, and the surrogates of an undecodable file name.
_UNPRINTABLE = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")
_PREFIXES = ((1e9, " billion"), (1e6, " million"))


def render_page(name: str, **values: Any) -> str:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("edgekiln.report"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    environment.filters |= {"points": _points, "signed": _signed, "amount": _amount, "counted": _counted}
    return _UNPRINTABLE.sub(_spell_out, environment.get_template(name).render(values))


def _spell_out(match: re.Match[str]) -> str:
    code = ord(match[0])
    is_raw_byte = 0xDC80 <= code <= 0xDCFF
    return f"\\x{code & 0xFF:02x}" if is_raw_byte or code < 0x100 else f"\\u{code:04x}"


def _points(value: float) -> str:
    return f"{value:.2f}".replace("-", "\N{MINUS SIGN}")


def _signed(value: float) -> str:
    return "0.00" if round(value, 2) == 0 else f"{value:+.2f}".replace("-", "\N{MINUS SIGN}")


def _amount(value: int) -> str:
    return next((f"{value / size:.1f}{word}" for size, word in _PREFIXES if value >= size), f"{value:,}")


def _counted(count: int, one: str, many: str | None = None) -> str:
    return f"{count:,} {one if count == 1 else many or one + 's'}"
