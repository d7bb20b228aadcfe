"""A YAML file as plain values that remember where they were written.

Every scalar stays text, and the schema converts it. So a checksum of digits keeps its zeros, and a target called `no`
is not a boolean.
"""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import yaml

from edgekiln.errors import KilnError
from edgekiln.text import read_text

MAX_BYTES = 4 * 1024 * 1024
MAX_VALUES = 200_000  # after aliases are expanded
MAX_DEPTH = 20

KeyPath = tuple[str | int, ...]


class Written(str):
    """Text from a config file. Relative paths start from that file's folder."""

    folder: Path
    key: KeyPath


@dataclass
class Document:
    values: dict[str, Any] = field(default_factory=dict)
    places: dict[KeyPath, str] = field(default_factory=dict)  # such as 'config.yaml, line 12'
    mistakes: list[tuple[KeyPath, str]] = field(default_factory=list)

    def place(self, key: KeyPath) -> str | None:
        """Where a key was written, or else the nearest key above it."""
        return next((self.places[key[:end]] for end in range(len(key), 0, -1) if key[:end] in self.places), None)


def read_document(path: Path, name: str) -> Document:
    text = read_text(path, name=name, max_bytes=MAX_BYTES)
    try:
        root = yaml.compose(text, getattr(yaml, "CSafeLoader", yaml.SafeLoader))
    except yaml.YAMLError as error:
        raise KilnError(_syntax_error(error, text, name)) from None
    reader = _YamlReader(name, path.absolute().parent)
    values = reader.read(root, ()) if root else None
    if not isinstance(values, dict | None):
        raise KilnError(f"{name} must hold keys such as `models:` and `targets:`, each at the start of a line.")
    reader.document.values = values or {}
    return reader.document


def _syntax_error(error: yaml.YAMLError, text: str, name: str) -> str:
    if not isinstance(error, yaml.MarkedYAMLError) or error.problem_mark is None:
        return f"{name} is not valid YAML: {str(error).splitlines()[0]}. Remove that character."
    before, line = ["", *text.split("\n"), ""][error.problem_mark.line :][:2]
    if "\t" in line:
        advice = "The line has a tab, and YAML allows only spaces there."
    elif "\xa0" in before + line:
        advice = "It or the line before has a no-break space, as text from a web page may. Type plain spaces."
    elif "\\" in line and '"' in line:
        advice = "Put a path with backslashes in single quotes."
    else:
        advice = "Check the indentation and the brackets, and quote a value that holds ': ' or '#'."
    return f"{name}, line {error.problem_mark.line + 1}: this is not valid YAML ({error.problem}). {advice}"


class _YamlReader:
    def __init__(self, name: str, folder: Path) -> None:
        self.name, self.folder = name, folder
        self.document = Document()
        self.count = 0

    def read(self, node: yaml.Node, key: KeyPath, depth: int = 0) -> Any:
        self.count += 1
        if self.count > MAX_VALUES or depth > MAX_DEPTH:
            raise KilnError(f"{self.name} has over {MAX_VALUES:,} values or {MAX_DEPTH} levels. Does an alias loop?")
        if isinstance(node, yaml.MappingNode):
            return self._mapping(node, key, depth + 1)
        if isinstance(node, yaml.SequenceNode):
            return [self.read(item, (*key, index), depth + 1) for index, item in enumerate(node.value)]
        if node.tag.endswith(":null"):
            return None
        text = Written(node.value)
        text.folder, text.key = self.folder, key
        return text

    def _mapping(self, node: yaml.MappingNode, key: KeyPath, depth: int) -> dict[str, Any]:
        inherited: dict[str, Any] = {}
        own: dict[str, Any] = {}
        for name_node, value in node.value:
            name = str(name_node.value) if isinstance(name_node, yaml.ScalarNode) else "?"
            if name_node.tag.endswith(":merge"):
                parents = self.read(value, key, depth)
                for parent in parents if isinstance(parents, list) else [parents]:
                    inherited = (parent if isinstance(parent, dict) else {name: parent}) | inherited
                continue
            if name in own:
                first = self.document.places[*key, name].rpartition(", ")[2]
                self.document.mistakes.append(((*key, name), f"this key is written twice, first on {first}. Keep one."))
            self.document.places[*key, name] = f"{self.name}, line {name_node.start_mark.line + 1}"
            own[name] = self.read(value, (*key, name), depth)
        return inherited | own
