"""Kinds of value that several parts of the config use."""

import os
import re
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated, Any, ClassVar, get_args, get_origin

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, ValidationInfo, model_validator
from pydantic.json_schema import JsonSchemaValue

from edgekiln.config.document import KeyPath, Written
from edgekiln.errors import did_you_mean


@dataclass
class Context:
    """What validators know of the whole file, so that one pass finds every mistake."""

    names: dict[str, Collection[str]]  # of each section's entries
    missing: list[tuple[KeyPath, str]] = field(default_factory=list)  # paths that lead nowhere


class ConfigSection(BaseModel):
    """A mapping that rejects unknown keys. An empty value counts as no value."""

    model_config = ConfigDict(extra="forbid", frozen=True, use_attribute_docstrings=True, allow_inf_nan=False)
    shorthand: ClassVar[str | None] = None  # the key that a bare string stands for

    @model_validator(mode="before")
    @classmethod
    def _normalize(cls, value: Any) -> Any:
        """An unknown key stays even if it is empty: in braces, that is how YAML reads `max_loss:0.5`."""
        if not isinstance(value := cls.expand(value), dict):
            return value
        return {key: each for key, each in value.items() if each is not None or key not in cls.model_fields}

    @classmethod
    def expand(cls, value: Any) -> Any:
        """Return the long form of a shorthand, and any other value as it is."""
        return {cls.key_for(value): value} if isinstance(value, str) and cls.shorthand else value

    @classmethod
    def key_for(cls, text: str) -> str | None:
        return cls.shorthand

    @classmethod
    def __get_pydantic_json_schema__(cls, core_schema: Any, handler: Any) -> JsonSchemaValue:
        schema: JsonSchemaValue = handler(core_schema)
        if cls.shorthand:
            handler.resolve_ref_schema(schema)["type"] = ["object", "string"]
        return schema


def section_of(section: type[ConfigSection], key: str) -> tuple[type[ConfigSection] | None, bool]:
    """Return the section that a key holds, if any, and whether the key holds several entries by name."""
    annotation = section.model_fields[key].annotation if key in section.model_fields else None
    return next(_sections_in(annotation), None), get_origin(annotation) is dict


def _sections_in(annotation: Any) -> Iterator[type[ConfigSection]]:
    if isinstance(annotation, type) and issubclass(annotation, ConfigSection):
        yield annotation
    for argument in get_args(annotation):
        yield from _sections_in(argument)


def absolute(text: str) -> str:
    """A path as it was meant: from the folder of the file that holds it."""
    return os.path.abspath((text.folder if isinstance(text, Written) else Path()) / os.path.expanduser(text))


def _existing_path(value: Any, info: ValidationInfo) -> Any:
    if not isinstance(value, str):
        return value
    if not value.strip() or "\0" in value:
        raise ValueError("the path is empty, or holds a zero byte.")
    if "://" in value:
        raise ValueError("found an address, and expected the path of a file. A source takes an address under `url`.")
    path = absolute(value)
    if isinstance(value, Written) and info.context and not os.path.exists(path):
        info.context.missing.append((value.key, not_found(path)))
    return path


def not_found(path: str) -> str:
    folder, name = os.path.split(path)
    if "\\" in path:
        return f"{path} does not exist. Write / between folders."
    return f"{path} does not exist.{did_you_mean(name, os.listdir(folder) if os.path.isdir(folder) else [])}"


def check_choice(value: str, choices: Collection[str], what: str) -> str:
    if value not in choices:
        listed = ", ".join(list(choices)[:20])
        offer = f"The choices are: {listed}." if choices else "None is defined."
        raise ValueError(f"there is no {what} '{value}'.{did_you_mean(value, choices)} {offer}")
    return value


def name_in(section: str, what: str) -> AfterValidator:
    """The name of an entry in another section."""

    def check(value: str, info: ValidationInfo) -> str:
        return check_choice(value, info.context.names[section], what) if info.context else value

    return AfterValidator(check)


def matching(pattern: str, expected: str) -> AfterValidator:
    def check(value: str) -> str:
        if not re.fullmatch(pattern, value):
            raise ValueError(f"found {value[:100]!r}, and expected {expected}.")
        return value

    return AfterValidator(check)


def listed(value: Any) -> Any:
    """One item may stand for a list of one."""
    return [value] if isinstance(value, str) else value


def off_as(replacement: Any) -> Callable[[Any], Any]:
    """Read every spelling of `false` as this value."""
    return lambda value: replacement if str(value).lower() in ("false", "no", "off") else value


def on_as_defaults(value: Any) -> Any:
    """Read every spelling of `true` as a section with no keys."""
    return {} if str(value).lower() in ("true", "yes", "on") else value


LocalPath = Annotated[str, BeforeValidator(_existing_path)]
# Names become folders, Snakemake rules and words in commands.
Name = Annotated[str, matching(r"[A-Za-z0-9][A-Za-z0-9_.-]{0,99}", "a name of ASCII letters, digits, '_', '-' and '.'")]
