"""Goes through the layers in order, so that each is fitted to what the finished layers before it really give."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Protocol

import numpy as np
from onnx import helper

from edgekiln.formats.onnx.session import open_session
from edgekiln.formats.onnx.writer import OnnxWriter
from edgekiln.model.graph import INPUT, Model
from edgekiln.model.nodes import Conv, Node
from edgekiln.progress import progress
from edgekiln.quantize.regression import Seen, as_matrix, fit, fit_head, patches
from edgekiln.quantize.rounding import Fit
from edgekiln.quantize.survey import Survey
from edgekiln.quantize.workers import in_order
from edgekiln.runtime.arrays import Array

_MEASURED_CELLS = 1000
_LARGEST_HALF = 65504


@dataclass(frozen=True)
class LayerError:
    """How far one convolution's output is from the float model's, on the calibration pictures."""

    name: str
    snr_db: float  # with the errors of all layers before it
    own_snr_db: float  # with its own rounding and clipping alone
    share: float  # its own part, 0..1, of what all layers' errors cost the detections


class NumberFormat(Protocol):
    @property
    def steps(self) -> dict[str, float]:
        """The step of each tensor that is held as int8. The others are held as float16."""

    def feed(self, pixels: Array) -> Array:
        """The input as it is held: channels x height x width."""

    def settle(self, fitted: Fit) -> Conv:
        """The convolution with the weights that it will ship with."""

    def writer(self) -> OnnxWriter:
        """A fresh writer, whose `node` computes as the device does."""


def walk(model: Model, found: Survey, form: NumberFormat, threads: int) -> tuple[Model, tuple[LayerError, ...]]:
    indices = found.fitted_pictures(model, 1 if form.steps else 2)
    held = list(in_order(lambda index: {INPUT: form.feed(found.pictures[index])}, indices, threads))
    heads = {head.output: head for head in model.spec.heads if not model.readers[head.output]}
    nodes, measured = [], {}
    for node in progress(model.nodes, len(model.nodes), "layers quantized" if form.steps else "layers refitted"):
        spent = {name for name in node.inputs if model.readers[name][-1] is node}
        if isinstance(node, Conv):
            step = form.steps.get(node.inputs[0], 1)
            samples = found.samples[node.name]
            seen = [Seen(tensors[node.inputs[0]], samples[index]) for tensors, index in zip(held, indices, strict=True)]
            problem = seen, step, found.targets[node.name], threads
            fitted = fit_head(node, heads[node.name], *problem) if node.name in heads else fit(node, *problem)
            every = max(1, sum(len(picture.sample.cells) for picture in seen) // _MEASURED_CELLS)
            unrounded = _unrounded_outputs(fitted, seen[::every], step)
            node = form.settle(fitted)
            del seen, fitted, problem
        _advance(model, node, form, held, spent, threads)
        if isinstance(node, Conv):
            outputs = dict(zip(indices[::every], (tensors[node.name] for tensors in held[::every]), strict=True))
            measured[node.name] = _measure(model, node, found, outputs, form.steps.get(node.name), unrounded)
        if not model.readers[node.name]:
            for tensors in held:
                del tensors[node.name]
        nodes.append(node)
    total = sum(cost for _, _, cost in measured.values()) or 1
    errors = tuple(LayerError(name, snr, own, cost / total) for name, (snr, own, cost) in measured.items())
    return replace(model, nodes=tuple(nodes)), errors


def _advance(
    model: Model, node: Node, form: NumberFormat, held: list[dict[str, Array]], spent: set[str], threads: int
) -> None:
    """Run a node on every picture. Spent inputs go picture by picture, so that both are never held whole."""
    run = _kernel(model, node, form)
    scratch = 16 * sum(int(np.prod(model.shapes[name])) for name in (node.name, *node.inputs))
    for tensors, output in zip(held, in_order(run, held, threads, scratch), strict=True):
        tensors[node.name] = output
        for name in spent:
            del tensors[name]


def _kernel(model: Model, node: Node, form: NumberFormat) -> Callable[[dict[str, Array]], Array]:
    """One node in onnxruntime, from held tensors to a held tensor."""
    writer = form.writer()
    graph = writer.proto.graph
    half, single, byte = (helper.np_dtype_to_tensor_dtype(np.dtype(kind)) for kind in ("f2", "f4", "i1"))
    inputs = {}
    for name in dict.fromkeys(node.inputs):
        graph.input.append(
            helper.make_tensor_value_info(name, byte if name in form.steps else half, [1, *model.shapes[name]])
        )
        if name in form.steps:
            inputs[name] = writer.op("DequantizeLinear", name, writer.constant(form.steps[name]))
        else:
            inputs[name] = writer.op("Cast", name, to=single)
    result = writer.node(node, [inputs[name] for name in node.inputs])
    if node.name in form.steps:
        result = writer.op(
            "QuantizeLinear", result, writer.constant(form.steps[node.name]), writer.constant(0, np.int8)
        )
    else:
        result = writer.op("Cast", writer.clip(result, -_LARGEST_HALF, _LARGEST_HALF), to=half)
    graph.output.append(helper.make_tensor_value_info(result, byte if node.name in form.steps else half, None))
    session = open_session(writer.proto)
    # The copy frees the result from the session's memory pool, which would otherwise live as long as it does.
    return lambda tensors: session.run(None, {name: tensors[name][None] for name in inputs})[0][0].copy()


def _unrounded_outputs(fitted: Fit, pictures: list[Seen], step: float) -> Array:
    inputs = patches(fitted.conv, pictures)
    inputs[:, :-1] *= step
    return fitted.conv.activation((as_matrix(fitted.as_conv(fitted.solution)) @ inputs).reshape(-1, inputs.shape[2]))


def _measure(
    model: Model, conv: Conv, found: Survey, outputs: dict[int, Array], step: float | None, unrounded: Array
) -> tuple[float, float, float]:
    """Both signal-to-noise ratios, and what the layer's own error costs."""
    samples = [found.samples[conv.name][index] for index in outputs]
    flat = (output.reshape(len(output), -1) for output in outputs.values())
    got = np.hstack([output[:, sample.cells] for output, sample in zip(flat, samples, strict=True)]) * np.float64(
        step or 1
    )
    wanted = conv.activation(found.targets[conv.name](np.hstack([sample.values for sample in samples])))
    if step and conv.name in model.outputs:  # a head is clipped on purpose
        wanted, unrounded = (values.clip(-128 * step, 127 * step) for values in (wanted, unrounded))
    signal, noise, own = (np.square(x, dtype=float).mean(axis=1) for x in (wanted, got - wanted, got - unrounded))
    snr, own_snr = (float(10 * np.log10((signal.sum() + 1e-30) / (error.sum() + 1e-30))) for error in (noise, own))
    return snr, own_snr, float(own @ found.channels[conv.name].cost_after)
