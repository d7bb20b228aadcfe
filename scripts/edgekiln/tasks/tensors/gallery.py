"""Chooses the pictures that a report shows, and paints both models' maps for them on one scale."""

from collections.abc import Mapping
from typing import NamedTuple

import cv2
import numpy as np

from edgekiln.datasets.dataset import Dataset
from edgekiln.formats.jpeg import Jpeg
from edgekiln.runtime.arrays import Array
from edgekiln.runtime.tasks.channels import tensor_heads
from edgekiln.runtime.tasks.pictures import prepare
from edgekiln.runtime.tasks.spec import Spec
from edgekiln.tasks.tensors.agreement import Packed, measure_errors
from edgekiln.tasks.tensors.preview import Kind, Preview, previewed, read_preview
from edgekiln.tasks.tensors.sketch import unpack_output
from edgekiln.tasks.thumbnails import thumbnail

_WORST, _ORDINARY = 2, 2
_VISIBLE_ERROR = 0.005
_GOLDEN_TURN = 0.381966  # hues this far apart stay distinct for any number of channels
DIFFERENCE_GAIN = 4


class Maps(NamedTuple):
    output: str
    kind: Kind
    low: float  # the ends of the scale
    high: float
    error: float  # in per cent of the output's variation in the whole set
    original: Jpeg
    shipped: Jpeg
    difference: Jpeg


class Scene(NamedTuple):
    name: str
    picture: Jpeg  # as the network sees it
    maps: list[Maps]


class Gallery(NamedTuple):
    worst: list[Scene]
    ordinary: list[Scene]
    left_out: list[str]  # the outputs that are not shown
    gain: int = DIFFERENCE_GAIN


def choose_scenes(dataset: Dataset, spec: Spec, results: Mapping[str, Packed]) -> Gallery:
    """The largest errors, and then the first pictures in which the float model is at least as lively as in most."""
    heads, shown, original = tensor_heads(spec), previewed(spec), results["float"]
    measures = [
        measure_errors(unpack_output(original, index), unpack_output(results["shipped"], index), head)
        for index, head in enumerate(heads)
    ]
    errors = np.array([each.by_picture() for each in measures])
    ranked = np.argsort(-errors.max(axis=0), kind="stable")
    worst = [int(index) for index in ranked[:_WORST] if errors[:, index].max() > _VISIBLE_ERROR]
    first = measures[shown[0] if shown else 0]
    liveliness = first.spreads @ first.weights[0]
    is_dull = liveliness < np.median(liveliness)
    others = sorted(set(range(len(ranked))) - set(worst), key=lambda index: (is_dull[index], index))

    def scene(index: int) -> Scene:
        sample, maps = dataset.samples[index], []
        for output in shown:
            before, after = (results[model][index][output]["preview"] for model in ("float", "shipped"))
            assert before and after
            error = 100 * float(errors[output, index])
            maps.append(_paint(heads[output].name, read_preview(before), read_preview(after), error))
        return Scene(sample.name, thumbnail(np.ascontiguousarray(prepare(sample.picture(), spec)[:, :, ::-1])), maps)

    left_out = [head.name for index, head in enumerate(heads) if index not in shown]
    return Gallery([scene(index) for index in worst], [scene(index) for index in others[:_ORDINARY]], left_out)


def _paint(name: str, original: Preview, shipped: Preview, error: float) -> Maps:
    """The scale is the float model's, so that a file whose values have grown or shrunk looks wrong."""
    axes = (1, 2) if original.kind == "rows" else None
    low, high = original.values.min(axis=axes, keepdims=True), original.values.max(axis=axes, keepdims=True)
    before, after = ((each.values - low) / np.maximum(high - low, 1e-12) for each in (original, shipped))
    difference = DIFFERENCE_GAIN * np.abs(after - before).max(axis=2)
    if original.kind == "categories":
        before = after = np.ones_like(before)
        difference = (original.winners != shipped.winners) * 1.0
    elif original.kind == "strongest":
        difference = np.maximum(difference, (original.winners != shipped.winners) * before[:, :, 0])
    pictures = _coloured(before, original.winners), _coloured(after, shipped.winners), _levels(difference)
    size = (4, 3) if original.kind == "rows" else None
    first, second, third = (thumbnail(each, size, blocky=True) for each in pictures)
    return Maps(name, original.kind, float(low.min()), float(high.max()), error, first, second, third)


def _coloured(values: Array, winners: Array | None) -> Array:
    levels = _levels(values)
    if winners is not None:
        hues = (180 * (0.125 + winners * _GOLDEN_TURN) % 180).astype(np.uint8)
        return cv2.cvtColor(np.dstack([hues, np.full_like(hues, 170), levels]), cv2.COLOR_HSV2BGR)
    if levels.shape[2] == 3:
        return np.ascontiguousarray(levels[:, :, ::-1])
    return cv2.applyColorMap(levels, cv2.COLORMAP_VIRIDIS)


def _levels(fractions: Array) -> Array:
    result: Array = np.rint(255 * fractions.clip(0, 1)).astype(np.uint8)
    return result
