"""Adding entries to a config.yaml that a person also edits.

New entries are set into the text. Loading and dumping the whole file would keep its comments, but not its spacing.
"""

import io
import json
import re
import shutil
import textwrap
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML, events
from ruamel.yaml.error import YAMLError

from edgekiln.config.document import read_document
from edgekiln.errors import KilnError
from edgekiln.store.atomic import staged_file

Entries = Mapping[str, Mapping[str, Any]]  # by section, then by name


def add_entries(file: Path, entries: Entries) -> None:
    """Add entries, and keep all the text that the file had. It is replaced only once the result reads back right."""
    data = file.read_bytes()
    encoding = json.detect_encoding(data)
    expected = read_document(file, file.name).values
    try:
        text = data.decode(encoding)
        for section, new in entries.items():
            text = _insert(text, section, new)
            expected[section] = {**(expected.get(section) or {}), **_as_text(new)}
        with staged_file(file.resolve()) as staged:
            staged.write_bytes(text.encode(encoding))
            shutil.copymode(file, staged)
            if not _reads_as(staged, expected):
                raise ValueError
    except (ValueError, YAMLError):
        raise KilnError(
            f"{file} is laid out in a way that cannot be added to safely, so it is unchanged. Add this by hand:\n\n"
            + _dump(entries)
        ) from None


def _reads_as(file: Path, expected: dict[str, Any]) -> bool:
    try:
        document = read_document(file, file.name)
    except KilnError:
        return False
    return document.values == expected and not document.mistakes


def _as_text(value: Any) -> Any:
    if isinstance(value, Mapping):
        return {key: _as_text(each) for key, each in value.items()}
    if isinstance(value, list):
        return [_as_text(each) for each in value]
    return json.dumps(value) if isinstance(value, bool) else str(value)


def _dump(value: Any, *, flow: bool = False) -> str:
    yaml, stream = YAML(typ="safe", pure=True), io.StringIO()
    yaml.width, yaml.default_flow_style = 100_000, flow
    yaml.representer.sort_base_mapping_type_on_output = False
    yaml.representer.ignore_aliases = lambda _: True
    yaml.dump(value, stream)
    return stream.getvalue().rstrip("\n")


def _insert(text: str, section: str, new: Mapping[str, Any]) -> str:
    stream = list(YAML(typ="safe", pure=True).parse(text))
    root = next(_nodes(stream[2:-2]), [])
    if not root or not isinstance(root[0], events.MappingStartEvent):
        return _add_lines(text, len(text), _dump({section: new}))
    nodes = list(_nodes(root[1:-1]))
    pairs = zip(nodes[::2], nodes[1::2], strict=True)
    key, value = next(((key[0], value) for key, value in pairs if getattr(key[0], "value", "") == section), (None, []))
    if key is None:
        return _add_to_mapping(text, root, {section: new})
    if isinstance(value[0], events.MappingStartEvent):
        return _add_to_mapping(text, value, new)
    if getattr(value[0], "value", None) == "":
        return _add_lines(text, key.end_mark.index, textwrap.indent(_dump(new), " " * (key.start_mark.column + 2)))
    return text[: value[0].start_mark.index] + _dump(new, flow=True) + text[value[0].end_mark.index :]  # `null` or `~`


def _nodes(stream: Sequence[Any]) -> Iterator[Sequence[Any]]:
    """Split parser events into those of each outermost node."""
    start = depth = 0
    for index, event in enumerate(stream):
        depth += isinstance(event, events.CollectionStartEvent) - isinstance(event, events.CollectionEndEvent)
        if depth == 0:
            yield stream[start : index + 1]
            start = index + 1


def _add_to_mapping(text: str, mapping: Sequence[Any], new: Mapping[str, Any]) -> str:
    if mapping[0].flow_style:
        after_brace = mapping[0].end_mark.index
        return text[:after_brace] + _dump(new, flow=True)[1:-1] + ", " * (len(mapping) > 2) + text[after_brace:]
    # The end of a block, like an empty value, has no text, and is marked after the comments of whatever comes next.
    end = max(event.end_mark.index for event in mapping if event.end_mark.index > event.start_mark.index)
    return _add_lines(text, end - 1, textwrap.indent(_dump(new), " " * mapping[1].start_mark.column))


def _add_lines(text: str, position: int, lines: str) -> str:
    """Put these after the line that `position` is on, with the file's own line ending."""
    line_end = re.compile(r"\r\n|\n|\r")
    newline = found[0] if (found := line_end.search(text)) else "\n"
    cut = found.end() if (found := line_end.search(text, position)) else len(text)
    head = text[:cut] + newline * (cut > 0 and text[cut - 1] not in "\r\n")
    return head + f"{lines}\n".replace("\n", newline) + text[cut:]
