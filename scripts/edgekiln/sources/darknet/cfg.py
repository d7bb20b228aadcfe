"""The syntax of a cfg file: sections of `key=value` lines, read as Darknet reads them."""

import logging
import re
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from edgekiln.errors import KilnError
from edgekiln.sources.darknet.limits import MAX_LAYERS, MAX_TEXT_BYTES
from edgekiln.text import read_text

_ALIASES = {"network": "net", "conv": "convolutional", "max": "maxpool", "avg": "avgpool", "local_avg": "local_avgpool"}
_NUMBER = re.compile(r"[+-]?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][+-]?[0-9]+)?")
_COMMENT = re.compile(r"(#|;|//).*")
_BLANKS = re.compile(r"[\s\ufeff\u200b]")
log = logging.getLogger(__name__)


class Option(NamedTuple):
    value: str
    line: int


@dataclass
class Section:
    """One section. Its getters take Darknet's default, and remember which keys were asked for."""

    kind: str
    file: str
    line: int
    options: dict[str, Option] = field(default_factory=dict)
    asked: set[str] = field(default_factory=set)
    warned: set[str] = field(default_factory=set)

    def line_of(self, key: str | None) -> int:
        return self.options[key].line if key in self.options else self.line

    def error(self, message: str, key: str | None = None) -> KilnError:
        return KilnError(f"{self.file}, line {self.line_of(key)}: {message}")

    def warn(self, message: str, key: str) -> None:
        """A section is read twice, and warns once."""
        if key not in self.warned:
            self.warned.add(key)
            log.warning("%s", self.error(message, key))

    def text(self, key: str, default: str) -> str:
        """A word. Darknet takes a comment after it for part of the word, and falls back without stopping."""
        self.asked.add(key)
        value = self.options[key].value if key in self.options else default
        if _COMMENT.search(value):
            raise self.error(
                f"Darknet reads the comment after {key}= as part of the value ('{value}'), so the model may not have "
                "been trained as the line suggests. Move the comment to a line of its own.",
                key,
            )
        return value

    def numbers(self, key: str) -> list[float]:
        """A list with commas between its numbers. Empty if the key is absent."""
        self.asked.add(key)
        if key not in self.options:
            return []
        value = _COMMENT.sub("", self.options[key].value)
        parts = value.removesuffix(",").split(",")
        if not all(_NUMBER.fullmatch(part) and abs(float(part)) < 2**31 for part in parts):
            raise self.error(f"{key}={value[:60]} is not a number, or a list of numbers with commas.", key)
        return [float(part) for part in parts]

    def integers(self, key: str) -> list[int]:
        numbers = self.numbers(key)
        if not all(number.is_integer() for number in numbers):
            raise self.error(f"{key}={self.options[key].value} must be whole.", key)
        return [int(number) for number in numbers]

    def number(self, key: str, default: float) -> float:
        numbers = self.numbers(key) or [default]
        if len(numbers) > 1:
            raise self.error(f"{key}={self.options[key].value} must be one number, with a point for decimals.", key)
        return numbers[0]

    def integer(self, key: str, default: int, low: int = 0, high: int = 2**31) -> int:
        self.number(key, default)
        (value,) = self.integers(key) or [default]
        if not low <= value <= high:
            raise self.error(f"{key}={value}, but it must be from {low:,} to {high:,}.", key)
        return value

    def flag(self, key: str) -> bool:
        return self.integer(key, 0, low=-(2**31)) != 0


def parse_cfg(path: Path, name: str | None = None) -> list[Section]:
    """Return [net] and then the layers. `name` is what messages call the file."""
    name = name or str(path)
    sections: list[Section] = []
    text = read_text(path, name=name, max_bytes=MAX_TEXT_BYTES, strict=False)
    for number, raw in enumerate(text.split("\n"), 1):
        line = _BLANKS.sub("", raw)
        if not line or line[0] in "#;":
            continue
        if header := re.fullmatch(r"\[(\w+)\]([#;].*)?", line):
            sections.append(Section(_ALIASES.get(header[1], header[1]), name, number))
        elif sections and re.match(r"\w+=", line):
            key, value = line.split("=", 1)
            sections[-1].options.setdefault(key, Option(value, number))  # of two equal keys, the first counts
        elif sections and line.isprintable() and "\ufffd" not in line and not re.search(r"[\[\]<=]", line):
            log.warning(
                "%s, line %d: %r is no key=value. Darknet skips it, and so does edgekiln.",
                name,
                number,
                raw.strip()[:60],
            )
        else:
            hint = "It is a web page: download the raw file." if line[0] == "<" else "Is this a Darknet cfg?"
            expected = "[section], key=value or a # comment" if sections else "[net]"
            raise KilnError(f"{name}, line {number}: found {raw.strip()[:60]!r}, and expected {expected}. {hint}")
    if not sections or sections[0].kind != "net":
        raise KilnError(f"{name} does not begin with [net]. Is this a Darknet cfg?")
    if len(sections) > MAX_LAYERS + 1:
        raise KilnError(f"{name} has {len(sections) - 1:,} layers, and the limit is {MAX_LAYERS:,}.")
    return sections
