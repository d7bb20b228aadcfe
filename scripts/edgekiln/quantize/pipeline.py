"""Post-training quantization, from start to end. Nodes keep their names, but only the outputs keep their scale."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Generic

from threadpoolctl import threadpool_limits

from edgekiln.model.graph import Model
from edgekiln.model.rewrite import LayerError
from edgekiln.model.scaled import ScaledModel
from edgekiln.quantize.activations.replace import FloatFormat, Replacement, describe_replacement, substitutes
from edgekiln.quantize.activations.swap import Swap
from edgekiln.quantize.distillation.distill import Tuning, distill
from edgekiln.quantize.fixed_point import FixedProduct, equalize_for_fixed, fixed_rounding
from edgekiln.quantize.limits import FixedLimits
from edgekiln.quantize.qdq import equalize_for_qdq
from edgekiln.quantize.reconstruction import Layer, NumberFormat, Product, reconstruct_layerwise
from edgekiln.quantize.statistics import Statistics, collect_statistics
from edgekiln.records.export import Substitute
from edgekiln.runtime.arrays import Array


@dataclass(frozen=True)
class Quantized(Generic[Product]):
    product: Product
    layer_errors: tuple[LayerError, ...]  # one for each convolution, in running order
    replacement: Replacement | None  # where activations were replaced


def run_pipeline(
    model: Model,
    pixels: Sequence[Array],
    equalize: Callable[[Model, Statistics], tuple[Model, Statistics, NumberFormat[Layer, Product]]] | None,
    substitute: Substitute | None,
    tuning: Tuning | None,
    threads: int,
) -> tuple[Replacement | None, Quantized[Product] | None]:
    """Run the stages in order. `equalize` chooses the number format; without it the model stays in float."""
    original, tuned, refitted = model, None, False
    new_activations = substitutes(model, substitute) if substitute else {}
    with threadpool_limits(1):
        # 1. Calibration statistics.
        stats = collect_statistics(model, pixels, threads)
        # 2. Activation replacement.
        if new_activations:
            swap = Swap(model, stats, new_activations, fixed_rounding(model), threads)
            model, stats = swap.apply(swap.choose(float("inf")))
        # 3. Layer-wise reconstruction in float. Where stage 6 comes next, that serves for this one too.
        if new_activations and (tuning or not equalize):
            model, refitted = reconstruct_layerwise(model, stats, FloatFormat(model), threads).product, True
        # 4. Knowledge distillation. It moves the layers away from the original's, so stage 1 is done again.
        if new_activations and tuning and (tuned := distill(model, stats, tuning, threads)):
            model, stats = tuned, collect_statistics(tuned, pixels, threads) if equalize else stats
        result = None
        if equalize:
            # 5. Cross-layer equalization, which also sets every tensor's range.
            equalized, stats, number_format = equalize(model, stats)
            # 6. Layer-wise reconstruction, with each layer's weights rounded by error feedback.
            keep_unrounded = bool(new_activations) and not refitted
            result = reconstruct_layerwise(equalized, stats, number_format, threads, keep_unrounded)
            model = result.unrounded or model
    replacement = None
    if substitute and new_activations:
        samples = tuning.samples if tuning and tuned else 0
        replacement = Replacement(model, describe_replacement(original, substitute, samples))
    return replacement, Quantized(result.product, result.layer_errors, replacement) if result else None


def quantize_fixed(
    model: Model,
    pixels: Sequence[Array],
    limits: FixedLimits,
    substitute: Substitute | None = None,
    *,
    threads: int,
    tuning: Tuning | None = None,
    split_heads: bool = True,
) -> Quantized[FixedProduct]:
    """Quantize to power-of-two scales, on prepared pictures. `substitute` takes the place of Mish and Swish."""
    equalize = partial(equalize_for_fixed, limits=limits, split_heads=split_heads)
    _, result = run_pipeline(model, pixels, equalize, substitute, tuning, threads)
    assert result
    return result


def quantize_scaled(model: Model, pixels: Sequence[Array], *, threads: int) -> Quantized[ScaledModel]:
    """Quantize to free symmetric scales, on prepared pictures. `formats.onnx.qdq.to_qdq` writes the result."""
    _, result = run_pipeline(model, pixels, equalize_for_qdq, None, None, threads)
    assert result
    return result


def replace_activations(
    model: Model,
    pixels: Sequence[Array],
    substitute: Substitute = "hard_swish",
    *,
    threads: int,
    tuning: Tuning | None = None,
) -> Replacement:
    """Replace a model's Mish and Swish, and refit it in float, for another quantizer to take."""
    replacement = run_pipeline(model, pixels, None, substitute, tuning, threads)[0]
    assert replacement
    return replacement
