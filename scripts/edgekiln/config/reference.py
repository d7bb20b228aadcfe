"""The config's JSON Schema and its reference page, both made from the models that check it.

After changing a model, run: python -m edgekiln.config.reference docs/config.md
"""

import json
import re
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from pydantic.json_schema import GenerateJsonSchema, JsonSchemaValue

from edgekiln.config.devices import DEVICES
from edgekiln.config.fields import listed
from edgekiln.config.schema import Config

MARKER = "<!-- The rest of this page is made by: python -m edgekiln.config.reference docs/config.md -->\n"

_NULL = {"type": "null"}
_WORDS = {"boolean": "`true` or `false`", "string": "text", "integer": "whole number", "number": "number"}
_BOUNDS = {"minimum": "≥", "exclusiveMinimum": ">", "maximum": "≤"}


class _Generator(GenerateJsonSchema):
    """Tells editors of the liberties that the config's validators allow."""

    def function_before_schema(self, schema: Any) -> JsonSchemaValue:
        result = super().function_before_schema(schema)
        takes_one = schema["function"]["function"] is listed and result.get("type") == "array"
        return {"anyOf": [result["items"], result]} if takes_one else result

    def default_schema(self, schema: Any) -> JsonSchemaValue:
        """A key that has a default may be left empty."""
        result = super().default_schema(schema)
        default = {"default": result.pop("default")} if "default" in result else {}
        return self.get_flattened_anyof([result, _NULL]) | default

    def field_title_should_be_set(self, schema: Any) -> bool:
        return False


def json_schema() -> dict[str, Any]:
    return {"$schema": _Generator.schema_dialect, **Config.model_json_schema(schema_generator=_Generator)}


def refresh_page(page: str) -> str:
    """The page with all that follows its marker made afresh."""
    schema = json_schema()
    sections = {"Top level": schema} | {_title(name): schema["$defs"][name] for name in _in_reading_order(schema)}
    parts = [*(_section(title, section) for title, section in sections.items()), _devices()]
    return page.partition(MARKER)[0] + MARKER + "".join(f"\n{part}\n" for part in parts)


def _in_reading_order(schema: dict[str, Any]) -> list[str]:
    def below(section: dict[str, Any]) -> Iterator[str]:
        for name in re.findall(r"#/\$defs/(\w+)", json.dumps(section["properties"])):
            yield name
            yield from below(schema["$defs"][name])

    return list(dict.fromkeys(below(schema)))


def _title(name: str) -> str:
    return name.rpartition("/")[2].removesuffix("Config")


def _section(title: str, section: dict[str, Any]) -> str:
    rows = [
        (f"`{key}`", _kind(value), "needed" if key in section.get("required", ()) else _default(value), _meaning(value))
        for key, value in section["properties"].items()
    ]
    return f"## {title}\n\n{section['description']}\n\n{_table(('Key', 'Value', 'Default', 'Meaning'), rows)}"


def _kind(value: dict[str, Any]) -> str:
    if not value:
        return "values"
    if "$ref" in value:
        return f"[{_title(value['$ref'])}](#{_title(value['$ref']).lower()})"
    if "anyOf" in value:
        return " or ".join(_kind(each) for each in value["anyOf"] if each != _NULL)
    if "enum" in value or "const" in value:
        return ", ".join(map(_code, value.get("enum") or [value["const"]]))
    if value["type"] == "array":
        count = f"{value['maxItems']} × " if "maxItems" in value else ""  # noqa: RUF001
        return f"list of {count}{_kind(value['items'])}"
    if value["type"] == "object":
        return f"name: {_kind(value['additionalProperties'])}"
    bounds = " and ".join(f"{sign} {value[key]:g}" for key, sign in _BOUNDS.items() if key in value)
    return f"{_WORDS[value['type']]} {bounds}".strip()


def _default(value: dict[str, Any]) -> str:
    default = value.get("default")
    return "" if default is None or default == [] or isinstance(default, dict) else _code(default)


def _meaning(value: dict[str, Any]) -> str:
    return " ".join(value["description"].split())


def _code(value: Any) -> str:
    return "`" + json.dumps(value).replace('"', "") + "`"


def _devices() -> str:
    rows = [
        (_code(name), each.product, ", ".join(map(_code, each.precisions)), "yes" if each.compiled else "no")
        for name, each in DEVICES.items()
    ]
    header = ("`device`", "The bundle holds", "`precision`, the default first", "Has a `_kit` target")
    return f"## Devices\n\n{_table(header, rows)}"


def _table(header: tuple[str, ...], rows: list[tuple[str, str, str, str]]) -> str:
    lines = ["| " + " | ".join(cell.replace("|", r"\|") for cell in row) + " |" for row in (header, *rows)]
    return "\n".join([lines[0], "|---" * len(header) + "|", *lines[1:]])


if __name__ == "__main__":
    file = Path(sys.argv[1])
    file.write_text(refresh_page(file.read_text(encoding="utf-8")), encoding="utf-8")
