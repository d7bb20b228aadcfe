"""The one pass of the float model over the pictures. Everything that later stages know of it is gathered here."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from edgekiln.errors import KilnError
from edgekiln.formats.onnx.session import open_session
from edgekiln.model.activations import LINEAR, Activation
from edgekiln.model.graph import INPUT, Model
from edgekiln.progress import progress
from edgekiln.quantize import heads
from edgekiln.quantize.gradients import backward
from edgekiln.quantize.raw import RawWriter
from edgekiln.quantize.workers import in_order
from edgekiln.runtime.arrays import Array
from edgekiln.runtime.pictures import to_float

_TENSOR_BYTES = 640 << 20  # for the tensors of all pictures, while the layers are fitted
_SAMPLE_BYTES = 720 << 20
_MOST_SAMPLES = 16_000  # cells a convolution
_PROBES = 16  # pictures that also get a backward pass
_LARGEST = 1e15  # squares of it still fit float32
TAIL_POWER = 32
log = logging.getLogger(__name__)


class Channels(NamedTuple):
    """One value a channel of a tensor."""

    low: Array  # before the activation
    high: Array
    variance: Array  # after it
    cost_before: Array  # what noise of variance 1 in every cell costs the detections, before the activation
    cost_after: Array
    tail: Array  # the mean of the magnitude's TAIL_POWER, as a magnitude: near the peak if many values are


class Sample(NamedTuple):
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

    def __call__(self, values: Array) -> Array:
        """Change an array whose first axis is the channels."""
        result: Array = (values.T * self.gain.astype(values.dtype) + self.shift.astype(values.dtype)).T
        return result


@dataclass(frozen=True)
class Survey:
    pictures: Sequence[Array]
    channels: dict[str, Channels]  # for INPUT and every node
    samples: dict[str, dict[int, Sample]]  # by convolution and picture
    targets: dict[str, Affine]  # from a convolution's samples to what it should give now
    sure: bool  # whether next to none of the model's boxes have faint scores

    def fitted_pictures(self, model: Model, bytes_a_value: int) -> list[int]:
        """The sampled pictures whose tensors fit in memory together."""
        sampled = list(next(iter(self.samples.values()), ()))
        return spread(sampled, _room(model) // bytes_a_value)


def survey(model: Model, pixels: Sequence[Array], threads: int) -> Survey:
    """Ranges come from every picture. Samples come from as many as the fit can hold, evenly spread."""
    if not len(pixels):
        raise KilnError("There are no calibration pictures. Give the target a data set with at least one.")
    sampled = spread(range(len(pixels)), _room(model))
    if len(sampled) < len(pixels):
        log.info("All %d pictures set the ranges; %d of them fit the weights.", len(pixels), len(sampled))
    probed = spread(sampled, _PROBES)
    cells = min(_MOST_SAMPLES, _SAMPLE_BYTES // (2 * sum(len(conv.bias) for conv in model.convs) or 1))
    writer = RawWriter(model)
    session = open_session(writer.build_raw())
    names = list(writer.raw)
    del writer

    def look(index: int) -> tuple[dict[str, Array], dict[str, Array], dict[str, Sample], list[float]]:
        image = to_float(pixels[index])
        outputs = session.run(None, {INPUT: image})
        raw = {INPUT: image[0]} | {name: output[0] for name, output in zip(names, outputs, strict=True)}
        ranges = {name: _reach(model, name, values) for name, values in raw.items()}
        random = np.random.default_rng(index)
        samples = _sample(model, raw, -(-cells // len(sampled)), random) if index in sampled else {}
        if index not in probed:
            return ranges, {}, samples, []
        return ranges, _probe(model, raw, random), samples, heads.box_scores(_outputs(model, raw), model.spec)

    reach = {name: np.full((2, shape.channels), -np.inf) for name, shape in model.shapes.items()}
    sums = {name: np.zeros((4, shape.channels)) for name, shape in model.shapes.items()}
    kept: dict[str, dict[int, Sample]] = {conv.name: {} for conv in model.convs}
    indices = progress(range(len(pixels)), len(pixels), "pictures run in float")
    scratch = 6 * sum(int(np.prod(shape)) for shape in model.shapes.values())
    scores = []
    for index, (ranges, probe, samples, more_scores) in enumerate(in_order(look, indices, threads, scratch)):
        scores += more_scores
        for name in ranges:
            np.maximum(reach[name], ranges[name], out=reach[name])
        for name in probe:
            sums[name] += probe[name] / len(probed)
        for name in samples:
            kept[name][index] = samples[name]
    for total in sums.values():
        total[-1] **= 1 / TAIL_POWER
    channels = {name: Channels(-reach[name][0], reach[name][1], *sums[name]) for name in reach}
    unchanged = {conv.name: Affine(np.ones(len(conv.bias)), np.zeros(len(conv.bias))) for conv in model.convs}
    return Survey(pixels, channels, kept, unchanged, heads.is_sure(scores))


def activation_of(model: Model, name: str) -> Activation:
    return LINEAR if name == INPUT else model.by_name[name].activation


def peaks(model: Model, found: Survey, name: str) -> Array:
    """The largest magnitude of each channel of a tensor, after its activation."""
    channels = found.channels[name]
    result: Array = np.abs(activation_of(model, name)(np.linspace(channels.low, channels.high, 33))).max(axis=0)
    return result


def spread(items: Sequence[int], most: int) -> list[int]:
    """At most so many of the items, evenly spread."""
    count = min(len(items), max(most, 1))
    return [items[step * len(items) // count] for step in range(count)]


def _room(model: Model) -> int:
    """For how many pictures there is room, at a byte a value, where the most tensors wait for a reader."""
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


def _sample(model: Model, raw: dict[str, Array], count: int, random: np.random.Generator) -> dict[str, Sample]:
    """Draw cells in proportion to their weights. One that is drawn several times is kept once, and counts for all."""
    seen = heads.attention(_outputs(model, raw), model.spec)
    samples = {}
    for conv in model.convs:
        channels, height, width = model.shapes[conv.name]
        weights = heads.cell_weights(seen, height, width)
        chances = np.minimum(weights * (count / len(weights)), 1) if count < len(weights) else np.ones(len(weights))
        cells = np.flatnonzero(np.diff(np.floor(np.cumsum(np.append(random.random(), chances)))))
        cells = cells if len(cells) else np.array([weights.argmax()])
        values = raw[conv.name].reshape(channels, -1).take(cells, axis=1)
        steps = np.maximum(np.abs(values).max(axis=1), 1e-30) / 32767
        codes = np.rint(values / steps[:, None]).astype(np.int16)
        samples[conv.name] = Sample(cells, (weights / chances)[cells].astype(np.float32), codes, steps)
    return samples


def _probe(model: Model, raw: dict[str, Array], random: np.random.Generator) -> dict[str, Array]:
    """Each channel's variance, costs and tail. Random signs at the heads make a squared gradient an unbiased cost."""
    seeds: dict[str, Array] = {}
    for output, head in zip(_outputs(model, raw), model.spec.heads, strict=True):
        signs = random.choice(np.array([-1, 1], np.float32), output.shape)
        seeds[head.output] = np.sqrt(heads.error_costs(output, head, model.spec)) * signs
    found = {INPUT: np.outer([1, 0, 0, 0], raw[INPUT].var(axis=(1, 2)))}
    for name, *gradients in backward(model, raw, seeds):
        values = activation_of(model, name)(raw[name])
        costs = (np.einsum("chw,chw->c", gradient, gradient) for gradient in gradients)
        found[name] = np.nan_to_num(np.stack([values.var(axis=(1, 2)), *costs, _mean_high_power(values)]))
    return found


def _mean_high_power(values: Array) -> Array:
    sizes = np.abs(values).reshape(len(values), -1)
    peak = sizes.max(axis=1).clip(1e-9, None)
    sizes = np.maximum(sizes / peak[:, None], 0.25)  # smaller ones add nothing, and their powers are slow to compute
    for _ in range(TAIL_POWER.bit_length() - 1):
        sizes *= sizes
    result: Array = sizes.mean(axis=1) * peak.clip(None, 1e9).astype(np.float64) ** TAIL_POWER
    return result
