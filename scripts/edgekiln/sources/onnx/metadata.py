"""What an exporter wrote beside the graph. Ultralytics writes Python literals. A value that is not one is ignored."""

import ast
from typing import NamedTuple

import onnx

from edgekiln.text import printable

_LONGEST_LITERAL = 2_000_000  # ImageNet-21k's names fit
_LONGEST_LICENSE = 500


class Metadata(NamedTuple):
    names: tuple[str, ...]
    size: tuple[int, int] | None  # width and height in training
    task: str | None  # in Ultralytics' words
    license: str | None


def read_metadata(proto: onnx.ModelProto) -> Metadata:
    values = {
        entry.key.lower(): entry.value
        for entry in proto.metadata_props
        if isinstance(entry.key, str) and isinstance(entry.value, str)
    }
    stated = next(filter(None, map(values.get, ("license", "licence", "model_license"))), "")
    licence = _one_line(stated)[:_LONGEST_LICENSE] or None
    return Metadata(
        _names(_literal(values.get("names"))), _size(_literal(values.get("imgsz"))), values.get("task"), licence
    )


def _literal(text: str | None) -> object:
    try:
        return ast.literal_eval(text) if text and len(text) <= _LONGEST_LITERAL else None
    except (ValueError, SyntaxError, TypeError, MemoryError, RecursionError):
        return None


def _names(value: object) -> tuple[str, ...]:
    if isinstance(value, dict):
        by_number = {str(key): name for key, name in value.items()}
        value = [by_number.get(str(number)) for number in range(len(by_number))]
    if not isinstance(value, list | tuple) or not all(isinstance(name, str | int) for name in value):
        return ()
    return tuple(_one_line(str(name)) or str(number) for number, name in enumerate(value))


def _size(value: object) -> tuple[int, int] | None:
    match value:
        case int(side) if side > 0:
            return side, side
        case [int(height), int(width)] if min(height, width) > 0:
            return width, height
    return None


def _one_line(text: str) -> str:
    return printable(" ".join(text.split()))
