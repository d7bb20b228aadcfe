"""Fills in the pages' templates, so that whatever came from a user's files stays text."""

from typing import Any

import jinja2

from edgekiln.text import printable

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
    environment.filters |= {
        "points": _points,
        "signed": _signed,
        "amount": _amount,
        "counted": _counted,
        "figure": _figure,
    }
    return printable(environment.get_template(name).render(values))


def _points(value: float) -> str:
    return f"{value:.2f}".replace("-", "\N{MINUS SIGN}")


def _signed(value: float) -> str:
    return "0.00" if round(value, 2) == 0 else f"{value:+.2f}".replace("-", "\N{MINUS SIGN}")


def _figure(value: float) -> str:
    return f"{value:.4g}".replace("-", "\N{MINUS SIGN}")


def _amount(value: int) -> str:
    return next((f"{value / size:.1f}{word}" for size, word in _PREFIXES if value >= size), f"{value:,}")


def _counted(count: int, one: str, many: str | None = None) -> str:
    return f"{count:,} {one if count == 1 else many or one + 's'}"
