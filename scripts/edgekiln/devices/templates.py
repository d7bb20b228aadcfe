"""Renders the text files that go into kits."""

import shlex
from typing import Any

import jinja2


def render(package: str, name: str, **values: Any) -> str:
    """Render `templates/<name>` of a package. The `shell` filter quotes a value for sh."""
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(package),
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    environment.filters["shell"] = shlex.quote
    return environment.get_template(name).render(values)
