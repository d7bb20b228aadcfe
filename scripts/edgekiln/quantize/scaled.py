"""Symmetric INT8 with one step a tensor and one a row of weights, as TensorRT has it."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from threadpoolctl import threadpool_limits

from edgekiln.formats.onnx.qdq import MOVERS
from edgekiln.formats.onnx.writer import OnnxWriter
from edgekiln.model.graph import INPUT, Model
from edgekiln.model.nodes import Add, Conv
from edgekiln.model.scaled import ScaledModel
from edgekiln.quantize.balance import balance
from edgekiln.quantize.rounding import Fit
from edgekiln.quantize.survey import survey
from edgekiln.quantize.ties import shared_grids
from edgekiln.quantize.walk import LayerError, walk
from edgekiln.runtime.arrays import Array
from edgekiln.runtime.pictures import to_float


@dataclass(frozen=True)
class ScaledResult:
    scaled: ScaledModel  # `formats.onnx.qdq.to_qdq` writes it
    layer_errors: tuple[LayerError, ...]  # one a convolution, in running order


def quantize_scaled(model: Model, pixels: Sequence[Array], *, threads: int) -> ScaledResult:
    """Calibrate on prepared pictures. Nodes keep their names, but only the heads keep their scale."""
    with threadpool_limits(1):
        grids = _rounded_tensors(model)
        model, found, limits = balance(model, survey(model, pixels, threads), grids, {INPUT: 1}, powers_of_two=False)
        form = _ScaledFormat(model, {name: float(np.float32(limits[grid] / 127)) for name, grid in grids.items()})
        model, errors = walk(model, found, form, threads)
    return ScaledResult(ScaledModel(model, form.steps, form.weight_steps), errors)


def _rounded_tensors(model: Model) -> dict[str, str]:
    """The grids of what convolutions read and of the skip input of each add. Its other input is fused, in float."""
    grids = shared_grids(model, MOVERS)
    order = list(model.shapes)
    read = [min(node.inputs, key=order.index) for node in model.nodes if isinstance(node, Conv | Add)]
    rounded = {grids[name] for name in (INPUT, *read)}
    return {name: grid for name, grid in grids.items() if grid in rounded}


class _ScaledFormat:
    def __init__(self, model: Model, steps: dict[str, float]) -> None:
        self.model, self.steps = model, steps
        self.weight_steps: dict[str, Array] = {}

    def feed(self, pixels: Array) -> Array:
        result: Array = np.rint(to_float(pixels)[0] / self.steps[INPUT]).astype(np.int8)
        return result

    def writer(self) -> OnnxWriter:
        return OnnxWriter(self.model)

    def settle(self, fitted: Fit) -> Conv:
        steps = (np.maximum(fitted.peaks, 1e-12) / 127).astype(np.float32)
        self.weight_steps[fitted.conv.name] = steps
        return fitted.as_conv(fitted.round(steps, None))
