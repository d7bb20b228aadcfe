"""Lays one config document over another, key by key, so that a shorthand means the same as its long form."""

from typing import Any

from edgekiln.config.document import Document
from edgekiln.config.fields import ConfigSection, off_as, on_as_defaults, section_of
from edgekiln.config.inputs import SourceConfig
from edgekiln.config.schema import Config
from edgekiln.config.targets import Evaluation

_ORIGIN_KEYS = {"path", "url", "urls"}


def overlay(base: Document, other: Document) -> Document:
    """Return `base` with the values of `other`. Neither is changed."""
    values = merge_section(Config, base.values, other.values)
    return Document(values, base.places | other.places, base.mistakes + other.mistakes)


def merge_section(section: type[ConfigSection], base: Any, other: Any) -> Any:
    below, above = _long_form(section, base), _long_form(section, other)
    if not (isinstance(below, dict) and isinstance(above, dict)):
        return other
    if (
        section is SourceConfig and _ORIGIN_KEYS & above.keys()
    ):  # another file, to which the old checksum does not apply
        return other
    return below | {key: _merge_value(section, key, below.get(key), value) for key, value in above.items()}


def _merge_value(section: type[ConfigSection], key: str, base: Any, other: Any) -> Any:
    inner, has_names = section_of(section, key)
    if not has_names:
        return merge_section(inner, base, other) if inner else other
    if not (isinstance(base, dict) and isinstance(other, dict)):
        return other
    return base | {name: merge_section(inner, base.get(name), each) if inner else each for name, each in other.items()}


def _long_form(section: type[ConfigSection], value: Any) -> Any:
    return section.expand(on_as_defaults(off_as(None)(value)) if section is Evaluation else value)
