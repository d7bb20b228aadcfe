"""Calibration statistics: the one pass of the float model over the pictures, and all that later stages know of it."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import cv2
import numpy as np

from edgekiln.errors import KilnError
from edgekiln.formats.onnx.session import open_session
from edgekiln.model.activations import LINEAR, Activation
from edgekiln.model.graph import INPUT, Model
from edgekiln.progress import progress
from edgekiln.quantize.gradients import backward
from edgekiln.quantize.raw import RawWriter
from edgekiln.quantize.workers import in_order
from edgekiln.runtime.arrays import Array
from edgekiln.runtime.tasks.pictures import to_float
from edgekiln.tasks.objective import Objective, objective_for

_TENSOR_BYTES = 640 << 20  # for the tensors of all pictures, while the layers are fitted
_SAMPLE_BYTES = 600 << 20
_MOST_SAMPLES = 16_000  # cells a convolution
_PROBES, _PROBES_IF_LARGE = 16, 6  # pictures that also get a backward pass
_LARGE = 40e9  # operations
_LARGEST = 1e15  # squares of it still fit float32
_BACKGROUND = 0.5  # the share of the samples that is drawn from all cells alike, whatever their saliency
TAIL_POWER = 32
log = logging.getLogger(__name__)


class ChannelStatistics(NamedTuple):
    """One value a channel of a tensor."""

    low: Array  # before the activation
    high: Array
    variance: Array  # after it
    cost_before: Array  # what noise of variance 1 in every cell costs the results, before the activation
    cost_after: Array
    tail: Array  # the mean of the magnitude's TAIL_POWER, as a magnitude: near the peak if many values are


class OutputSample(NamedTuple):
    """What a convolution gave, before its activation, in some cells of one picture."""

    cells: Array
    weights: Array
    codes: Array  # int16, channels x cells
    steps: Array

    @property
    def values(self) -> Array:
        result: Array = self.codes * self.steps[:, None]
        return result


class Affine(NamedTuple):
    """A change of each channel to gain * value + shift."""

    gain: Array
    shift: Array
    origins: Array | None = None  # where channels were copied, the old channel of each new one

    def __call__(self, values: Array) -> Array:
        """Change an array whose first axis is the channels."""
        values = values if self.origins is None else values[self.origins]
        result: Array = (values.T * self.gain.astype(values.dtype) + self.shift.astype(values.dtype)).T
        return result


@dataclass(frozen=True)
class Statistics:
    pictures: Sequence[Array]
    channels: dict[str, ChannelStatistics]  # for INPUT and every node
    samples: dict[str, dict[int, OutputSample]]  # by convolution and picture
    targets: dict[str, Affine]  # from a convolution's samples to what it should give now
    objective: Objective
    is_confident: bool  # see `Objective.is_confident`
    held_out: Sequence[int] = ()  # the pictures that gave no samples, and so can judge a fit
    limits: dict[str, float] = field(default_factory=dict)  # of the grids that activations were fitted to

    def fitted_pictures(self, model: Model, bytes_a_value: int) -> list[int]:
        """The sampled pictures whose tensors fit in memory together."""
        sampled = list(next(iter(self.samples.values()), ()))
        return spread(sampled, _picture_capacity(model) // bytes_a_value)


def collect_statistics(model: Model, pixels: Sequence[Array], threads: int, held_out: Sequence[int] = ()) -> Statistics:
    """Run the float model. Ranges come from every picture, and samples from as many as the fit can hold."""
    if not len(pixels):
        raise KilnError("There are no calibration pictures. Give the target a data set with at least one.")
    sampled = spread(sorted(set(range(len(pixels))) - set(held_out)), _picture_capacity(model))
    if len(sampled) < len(pixels):
        log.info("All %d pictures set the ranges; %d of them fit the weights.", len(pixels), len(sampled))
    probed, objective = spread(sampled, _PROBES_IF_LARGE if is_large(model) else _PROBES), objective_for(model.spec)
    cells = min(_MOST_SAMPLES, _SAMPLE_BYTES // (2 * sum(len(conv.bias) for conv in model.convs) or 1))
    writer = RawWriter(model)
    session = open_session(writer.build_raw())
    names = list(writer.raw)
    del writer

    def observe(index: int) -> tuple[dict[str, Array], dict[str, Array], dict[str, OutputSample], list[float]]:
        image = to_float(pixels[index])
        outputs = session.run(None, {INPUT: image})
        raw = {INPUT: image[0]} | {name: output[0] for name, output in zip(names, outputs, strict=True)}
        ranges = {name: _reach(model, name, values) for name, values in raw.items()}
        random = np.random.default_rng(index)
        samples = _sample(model, objective, raw, -(-cells // len(sampled)), random) if index in sampled else {}
        if index not in probed:
            return ranges, {}, samples, []
        return ranges, _probe(model, objective, raw, random), samples, objective.scores(_outputs(model, raw))

    reach = {name: np.full((2, shape.channels), -np.inf) for name, shape in model.shapes.items()}
    sums = {name: np.zeros((4, shape.channels)) for name, shape in model.shapes.items()}
    kept: dict[str, dict[int, OutputSample]] = {conv.name: {} for conv in model.convs}
    indices = progress(range(len(pixels)), len(pixels), "pictures run in float")
    scratch = 6 * sum(int(np.prod(shape)) for shape in model.shapes.values())
    scores = []
    for index, (ranges, probe, samples, more_scores) in enumerate(in_order(observe, indices, threads, scratch)):
        scores += more_scores
        for name in ranges:
            np.maximum(reach[name], ranges[name], out=reach[name])
        for name in probe:
            sums[name] += probe[name] / len(probed)
        for name in samples:
            kept[name][index] = samples[name]
    for total in sums.values():
        total[-1] **= 1 / TAIL_POWER
    channels = {name: ChannelStatistics(-reach[name][0], reach[name][1], *sums[name]) for name in reach}
    unchanged = {conv.name: Affine(np.ones(len(conv.bias)), np.zeros(len(conv.bias))) for conv in model.convs}
    return Statistics(pixels, channels, kept, unchanged, objective, objective.is_confident(scores), held_out)


def is_large(model: Model) -> bool:
    """Whether quantizing takes minutes, so that the stages leave out work that buys little."""
    return model.operations > _LARGE


def activation_of(model: Model, name: str) -> Activation:
    return LINEAR if name == INPUT else model.by_name[name].activation


def peaks(model: Model, stats: Statistics, name: str) -> Array:
    """The largest magnitude of each channel of a tensor, after its activation."""
    channels = stats.channels[name]
    result: Array = np.abs(activation_of(model, name)(np.linspace(channels.low, channels.high, 33))).max(axis=0)
    return result


def spread(items: Sequence[int], most: int) -> list[int]:
    """At most so many of the items, evenly spread."""
    count = min(len(items), max(most, 1))
    return [items[step * len(items) // count] for step in range(count)]


def _picture_capacity(model: Model) -> int:
    """Return how many pictures fit in memory, at a byte a value, where the most tensors wait for a reader."""
    waiting, most = {INPUT}, int(np.prod(model.shapes[INPUT]))
    for node in model.nodes:
        waiting = {name for name in waiting | {node.name} if model.readers[name][-1:] not in ([], [node])}
        most = max(most, sum(int(np.prod(model.shapes[name])) for name in waiting))
    return _TENSOR_BYTES // most


def _reach(model: Model, name: str, values: Array) -> Array:
    reach = np.stack([-values.min(axis=(1, 2)), values.max(axis=(1, 2))])
    if not np.abs(reach).max() < _LARGEST:
        raise KilnError(
            f"{model.where(model.by_name[name])}: the float model gives values beyond {_LARGEST:g} on a calibration"
            " picture, so it cannot be quantized. Check that the weights are from a training run that converged."
        )
    return reach


def _outputs(model: Model, raw: dict[str, Array]) -> list[Array]:
    return [activation_of(model, name)(raw[name]) for name in model.outputs]


def _sample(
    model: Model, objective: Objective, raw: dict[str, Array], count: int, random: np.random.Generator
) -> dict[str, OutputSample]:
    """Draw cells in proportion to their weights. One that is drawn several times is kept once, and counts for all."""
    saliency = objective.saliency(_outputs(model, raw))
    samples = {}
    for conv in model.convs:
        channels, height, width = model.shapes[conv.name]
        weights = _cell_weights(saliency, height, width)
        probabilities = (
            np.minimum(weights * (count / len(weights)), 1) if count < len(weights) else np.ones(len(weights))
        )
        cells = np.flatnonzero(np.diff(np.floor(np.cumsum(np.append(random.random(), probabilities)))))
        cells = cells if len(cells) else np.array([weights.argmax()])
        values = raw[conv.name].reshape(channels, -1).take(cells, axis=1)
        steps = np.maximum(np.abs(values).max(axis=1), 1e-30) / 32767
        codes = np.rint(values / steps[:, None]).astype(np.int16)
        samples[conv.name] = OutputSample(cells, (weights / probabilities)[cells].astype(np.float32), codes, steps)
    return samples


def _cell_weights(saliency: Array, height: int, width: int) -> Array:
    """Return how much each cell of a layer counts in its fit. The weights average 1."""
    weights = cv2.resize(saliency, (width, height), interpolation=cv2.INTER_AREA).ravel().astype(np.float64) + 1e-6
    result: Array = _BACKGROUND + (1 - _BACKGROUND) * weights / weights.mean()
    return result


def _probe(model: Model, objective: Objective, raw: dict[str, Array], random: np.random.Generator) -> dict[str, Array]:
    """Each channel's variance, costs and tail. Random signs at the heads make a squared gradient an unbiased cost."""
    seeds: dict[str, Array] = {}
    for name, costs_of_output in zip(model.outputs, objective.error_costs(_outputs(model, raw)), strict=True):
        signs = random.choice(np.array([-1, 1], np.float32), costs_of_output.shape)
        seeds[name] = np.sqrt(costs_of_output) * signs
    measured = {INPUT: np.outer([1, 0, 0, 0], raw[INPUT].var(axis=(1, 2)))}
    for name, *gradients in backward(model, raw, seeds):
        values = activation_of(model, name)(raw[name])
        costs = (np.einsum("chw,chw->c", gradient, gradient) for gradient in gradients)
        measured[name] = np.nan_to_num(np.stack([values.var(axis=(1, 2)), *costs, _mean_high_power(values)]))
    return measured


def _mean_high_power(values: Array) -> Array:
    sizes = np.abs(values).reshape(len(values), -1)
    peak = sizes.max(axis=1).clip(1e-9, None)
    sizes = np.maximum(sizes / peak[:, None], 0.25)  # smaller ones add nothing, and their powers are slow to compute
    for _ in range(TAIL_POWER.bit_length() - 1):
        sizes *= sizes
    result: Array = sizes.mean(axis=1) * peak.clip(None, 1e9).astype(np.float64) ** TAIL_POWER
    return result
