"""A small view of an output, which is kept for every picture so that the report can show the worst."""

import base64
import math
from typing import Literal, NamedTuple, TypedDict

import cv2
import numpy as np

from edgekiln.runtime.arrays import Array
from edgekiln.runtime.tasks.channels import as_channels, as_map, tensor_heads
from edgekiln.runtime.tasks.spec import Spec
from edgekiln.runtime.tasks.tensors import TensorHead

_MOST_OUTPUTS = 3
_SIDE = 160
_ROWS = 64

# plane: one channel. colour: three. strongest: the largest of more, and which it is. categories: numbered kinds.
# rows: a row for each channel of a table. vector: its values, wrapped into a square.
Kind = Literal["plane", "colour", "strongest", "categories", "rows", "vector"]


class PackedPreview(TypedDict):
    kind: Kind
    levels: str  # a PNG in base64, from `low` to `high`
    low: list[float]  # one for each row, or one for all
    high: list[float]
    winners: str | None  # another PNG


class Preview(NamedTuple):
    kind: Kind
    values: Array  # height x width x planes
    winners: Array | None  # each cell's strongest channel, or its category


def previewed(spec: Spec) -> list[int]:
    """Return the indices of the outputs that get a preview. Maps come first, and a list has none."""
    heads = {index: head for index, head in enumerate(tensor_heads(spec)) if not head.is_list and 0 not in head.shape}
    is_map = {index: as_map(np.empty(head.shape, bool), head, spec) is not None for index, head in heads.items()}
    return sorted(heads, key=lambda index: not is_map[index])[:_MOST_OUTPUTS]


def make_preview(output: Array, head: TensorHead, spec: Spec) -> PackedPreview:
    maps = as_map(output, head, spec)
    kind, values, winners = _of_table(as_channels(output, head, spec)) if maps is None else _of_map(maps, head)
    axes = (1, 2) if kind == "rows" else None
    low, high = values.min(axis=axes, keepdims=True), values.max(axis=axes, keepdims=True)
    levels = _png(np.rint(255 * ((values - low) / np.maximum(high - low, 1e-30))))
    ends = ([float(f"{value:.6g}") for value in end.ravel()] for end in (low, high))
    return PackedPreview(
        kind=kind, levels=levels, low=next(ends), high=next(ends), winners=None if winners is None else _png(winners)
    )


def read_preview(packed: PackedPreview) -> Preview:
    levels = _from_png(packed["levels"])
    low, high = (np.array(end)[:, None, None] for end in (packed["low"], packed["high"]))
    values = low + levels.reshape(*levels.shape[:2], -1) / 255 * (high - low)
    return Preview(packed["kind"], values, _from_png(packed["winners"]) if packed["winners"] else None)


def _of_map(maps: Array, head: TensorHead) -> Preview:
    scale = min(1, _SIDE / max(maps.shape[1:]))
    size = max(1, round(maps.shape[2] * scale)), max(1, round(maps.shape[1] * scale))

    def shrunk(plane: Array, interpolation: int = cv2.INTER_AREA) -> Array:
        return cv2.resize(np.ascontiguousarray(plane, np.float32), size, interpolation=interpolation)

    if head.is_categorical:
        return Preview("categories", np.zeros((*size[::-1], 1)), shrunk(maps[0] % 256, cv2.INTER_NEAREST))
    if len(maps) in (1, 3):
        return Preview("plane" if len(maps) == 1 else "colour", np.dstack([shrunk(plane) for plane in maps]), None)
    winners = shrunk(maps.argmax(axis=0) % 256, cv2.INTER_NEAREST)
    return Preview("strongest", shrunk(maps.max(axis=0))[:, :, None], winners)


def _of_table(values: Array) -> Preview:
    if 1 in values.shape:
        flat = _largest(values.reshape(1, -1), _ROWS**2)[0]
        side = math.ceil(math.sqrt(flat.size))
        padded = np.pad(flat, (0, -flat.size % side), constant_values=flat.min())
        return Preview("vector", padded.reshape(-1, side, 1), None)
    return Preview("rows", _largest(values[:_ROWS], _SIDE)[:, :, None], None)


def _largest(values: Array, columns: int) -> Array:
    """Shorten each row to the largest of each run of values, so that a lone peak stays in view."""
    starts = np.unique(np.arange(columns) * values.shape[1] // columns)
    result: Array = np.maximum.reduceat(values, starts, axis=1)
    return result


def _png(levels: Array) -> str:
    return base64.b64encode(cv2.imencode(".png", levels.astype(np.uint8))[1].tobytes()).decode()


def _from_png(text: str) -> Array:
    return np.asarray(cv2.imdecode(np.frombuffer(base64.b64decode(text), np.uint8), cv2.IMREAD_UNCHANGED))
