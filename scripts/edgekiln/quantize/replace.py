"""Replaces Mish and Swish, which a DPU lacks, and refits the model toward the original. This changes the model."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np
from threadpoolctl import threadpool_limits

from edgekiln.errors import KilnError
from edgekiln.formats.onnx.writer import OnnxWriter
from edgekiln.model.activations import HARD_SWISH, LEAKY, MISH, RELU, SWISH
from edgekiln.model.graph import Model
from edgekiln.model.nodes import Conv
from edgekiln.model.rewrite import Rewrite
from edgekiln.quantize.fixed import FixedResult, fit_fixed
from edgekiln.quantize.limits import FixedLimits
from edgekiln.quantize.rounding import Fit
from edgekiln.quantize.survey import Survey, survey
from edgekiln.quantize.swap import swap
from edgekiln.quantize.tuning.tune import Tuning, tune
from edgekiln.quantize.walk import walk
from edgekiln.runtime.arrays import Array
from edgekiln.runtime.pictures import to_float

Substitute = Literal["hard_swish", "leaky"]


@dataclass(frozen=True)
class Replacement:
    model: Model  # in float
    rewrite: Rewrite


def replaceable(model: Model) -> list[Conv]:
    """The convolutions that end in Mish or Swish. Any other node that does is refused."""
    for node in model.nodes:
        if node.activation in (MISH, SWISH) and not isinstance(node, Conv):
            raise KilnError(
                f"{model.where(node)}: {node.activation.kind} can only be replaced after a convolution."
                " Train the model with a linear activation here, or choose another device."
            )
    return [conv for conv in model.convs if conv.activation in (MISH, SWISH)]


def replace_activations(
    model: Model,
    pixels: Sequence[Array],
    substitute: Substitute = "hard_swish",
    *,
    threads: int,
    tuning: Tuning | None = None,
) -> Replacement:
    """The refitted float model, for a model that has `replaceable` convolutions."""
    with threadpool_limits(1):
        refitted, tuned = _refit(*_swap(model, pixels, substitute, threads), tuning, threads)
    return Replacement(tuned or refitted, _describe(model, substitute, tuning if tuned else None))


def replace_and_quantize(
    model: Model,
    pixels: Sequence[Array],
    limits: FixedLimits,
    substitute: Substitute = "hard_swish",
    *,
    threads: int,
    tuning: Tuning | None = None,
    split_heads: bool = True,
) -> tuple[Replacement, FixedResult]:
    """The same, and its INT8 form. That is fitted toward the original too, unless tuning has moved the layers away.

    Only tuning needs a refit in float. Without it the quantizer's own refit serves both: it is taken before rounding.
    """
    with threadpool_limits(1):
        floating, found = _swap(model, pixels, substitute, threads)
        tuned = None
        if tuning:
            floating, tuned = _refit(floating, found, tuning, threads)
        if tuned:
            floating, found = tuned, survey(tuned, pixels, threads)
        result = fit_fixed(floating, found, limits, threads, split_heads, keep_unrounded=not tuning)
    return Replacement(result.unrounded or floating, _describe(model, substitute, tuning if tuned else None)), result


def _swap(model: Model, pixels: Sequence[Array], substitute: Substitute, threads: int) -> tuple[Model, Survey]:
    convs = replaceable(model)
    # A stock DPU has no leaky after a depthwise convolution.
    new = {conv.name: HARD_SWISH if substitute == "hard_swish" else RELU if conv.depthwise else LEAKY for conv in convs}
    return swap(model, survey(model, pixels, threads), new, threads)


def _refit(swapped: Model, found: Survey, tuning: Tuning | None, threads: int) -> tuple[Model, Model | None]:
    """The model refitted in float, and its tuned form if there is one worth keeping."""
    refitted, _ = walk(swapped, found, _FloatFormat(swapped), threads)
    return refitted, tune(refitted, found, tuning, threads) if tuning else None


def _describe(original: Model, substitute: Substitute, tuning: Tuning | None) -> Rewrite:
    convs = replaceable(original)
    also = f", and then tuned on {tuning.pictures:,} variants of them" if tuning else ""
    old = " and ".join(sorted({conv.activation.kind.capitalize() for conv in convs}))
    summary = (
        f"The DPU has no {old}, so {len(convs)} layers now use a fitted {substitute.replace('_', '-')}, and all weights"
        f" were refitted on the calibration pictures{also}. This changes the model's outputs."
    )
    return Rewrite("replace_activations", summary, tuple(conv.name for conv in convs), exact=False)


class _FloatFormat:
    def __init__(self, model: Model) -> None:
        self.model = model
        self.steps: dict[str, float] = {}

    def feed(self, pixels: Array) -> Array:
        return np.asarray(to_float(pixels)[0], np.float16)

    def writer(self) -> OnnxWriter:
        return OnnxWriter(self.model)

    def settle(self, fitted: Fit) -> Conv:
        return fitted.as_conv(fitted.solution)
