"""Layer-wise reconstruction: each layer is fitted on the inputs that the finished layers before it really give."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Generic, Protocol, TypeVar

import numpy as np

from edgekiln.model.graph import INPUT, Model
from edgekiln.model.nodes import Conv, Node
from edgekiln.model.rewrite import LayerError
from edgekiln.progress import progress
from edgekiln.quantize.kernels import Kernel
from edgekiln.quantize.regression import Observation, as_matrix, fit, fit_head, patches
from edgekiln.quantize.rounding import LayerFit
from edgekiln.quantize.statistics import Statistics
from edgekiln.quantize.workers import in_order
from edgekiln.runtime.arrays import Array

_MEASURED_CELLS = 1000

Layer = TypeVar("Layer")
Product = TypeVar("Product")
Product_co = TypeVar("Product_co", covariant=True)


class NumberFormat(Protocol[Layer, Product_co]):
    """How a model's numbers are held. `Layer` is what the format notes of each convolution that it has rounded."""

    @property
    def steps(self) -> dict[str, float]:
        """The step of each tensor that is held as int8. The others are held as float16."""

    def feed(self, pixels: Array) -> Array:
        """Return the input as it is held: channels x height x width."""

    def quantize_weights(self, fitted: LayerFit) -> tuple[Conv, Layer]:
        """Return the convolution with the weights that it will ship with."""

    def kernel(self, node: Node, layer: Layer | None) -> Kernel:
        """Return a function that computes a finished node as the device does."""

    def finish(self, model: Model, layers: Mapping[str, Layer]) -> Product_co:
        """Return the quantized model, from the reconstructed one and what was noted of its layers."""


@dataclass(frozen=True)
class Reconstruction(Generic[Product_co]):
    product: Product_co
    layer_errors: tuple[LayerError, ...]  # one for each convolution that was given, in running order
    unrounded: Model | None  # in float, with the weights as they were fitted; only if it was asked for


def reconstruct_layerwise(
    model: Model,
    stats: Statistics,
    number_format: NumberFormat[Layer, Product],
    threads: int,
    keep_unrounded: bool = False,
    consume: bool = False,
) -> Reconstruction[Product]:
    """Fit and round each convolution in turn, toward the float model's outputs in `stats`.

    With `consume`, each layer's samples are freed once they have served, so `stats` cannot be used again.
    """
    indices = stats.fitted_pictures(model, 1 if number_format.steps else 2)
    held = list(in_order(lambda index: {INPUT: number_format.feed(stats.pictures[index])}, indices, threads))
    heads = {name for name in model.outputs if not model.readers[name]}
    nodes, measured, layers, fitted_convs = [], {}, {}, {}
    for node in progress(
        model.nodes, len(model.nodes), "layers quantized" if number_format.steps else "layers refitted"
    ):
        spent = {name for name in node.inputs if model.readers[name][-1] is node}
        if isinstance(node, Conv):
            step = number_format.steps.get(node.inputs[0], 1)
            samples = stats.samples[node.name]
            observed = [
                Observation(tensors[node.inputs[0]], samples[index])
                for tensors, index in zip(held, indices, strict=True)
            ]
            problem = observed, step, stats.targets[node.name], threads
            fitted = fit_head(node, stats.objective, *problem) if node.name in heads else fit(node, *problem)
            every = max(1, sum(len(picture.sample.cells) for picture in observed) // _MEASURED_CELLS)
            unrounded = _unrounded_outputs(fitted, observed[::every], step)
            if keep_unrounded:
                fitted_convs[node.name] = fitted.as_conv(fitted.solution)
            node, layers[fitted.conv.name] = number_format.quantize_weights(fitted)
            del observed, fitted, problem
        _advance(model, node, number_format.kernel(node, layers.get(node.name)), held, spent, threads)
        if isinstance(node, Conv):
            outputs = dict(zip(indices[::every], (tensors[node.name] for tensors in held[::every]), strict=True))
            measured[node.name] = _measure(model, node, stats, outputs, number_format.steps.get(node.name), unrounded)
            if consume:
                samples.clear()
        if not model.readers[node.name]:
            for tensors in held:
                del tensors[node.name]
        nodes.append(node)
    total = sum(cost for _, _, cost in measured.values()) or 1
    errors = tuple(LayerError(name, snr, own, cost / total) for name, (snr, own, cost) in measured.items())
    floating = model.with_nodes(fitted_convs.get(node.name, node) for node in nodes) if keep_unrounded else None
    return Reconstruction(number_format.finish(replace(model, nodes=tuple(nodes)), layers), errors, floating)


def _advance(
    model: Model,
    node: Node,
    run: Kernel,
    held: list[dict[str, Array]],
    spent: set[str],
    threads: int,
) -> None:
    """Run a node on every picture. Spent inputs go picture by picture, so that both are never held whole."""
    scratch = 16 * sum(int(np.prod(model.shapes[name])) for name in (node.name, *node.inputs))
    for tensors, output in zip(held, in_order(run, held, threads, scratch), strict=True):
        tensors[node.name] = output
        for name in spent:
            del tensors[name]


def _unrounded_outputs(fitted: LayerFit, pictures: list[Observation], step: float) -> Array:
    inputs = patches(fitted.conv, pictures)
    inputs[:, :-1] *= step
    return fitted.conv.activation((as_matrix(fitted.as_conv(fitted.solution)) @ inputs).reshape(-1, inputs.shape[2]))


def _measure(
    model: Model, conv: Conv, stats: Statistics, outputs: dict[int, Array], step: float | None, unrounded: Array
) -> tuple[float, float, float]:
    """Both signal-to-noise ratios, and what the layer's own error costs."""
    samples = [stats.samples[conv.name][index] for index in outputs]
    pairs = zip(outputs.values(), samples, strict=True)
    got = np.hstack([output[:, *np.divmod(sample.cells, output.shape[2])] for output, sample in pairs]) * np.float64(
        step or 1
    )
    wanted = conv.activation(stats.targets[conv.name](np.hstack([sample.values for sample in samples])))
    if step and conv.name in model.outputs:  # a head is clipped on purpose
        wanted, unrounded = (values.clip(-128 * step, 127 * step) for values in (wanted, unrounded))
    signal, noise, own = (np.square(x, dtype=float).mean(axis=1) for x in (wanted, got - wanted, got - unrounded))
    snr, own_snr = (float(10 * np.log10((signal.sum() + 1e-30) / (error.sum() + 1e-30))) for error in (noise, own))
    return snr, own_snr, float(own @ stats.channels[conv.name].cost_after)
