"""Post-training quantization, from start to end. Nodes keep their names, but only the outputs keep their scale."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Generic, NamedTuple

from threadpoolctl import threadpool_limits

from edgekiln.formats.onnx.integer import fixed_network
from edgekiln.formats.onnx.quick import float_network
from edgekiln.model.graph import Model
from edgekiln.model.rewrite import LayerError
from edgekiln.model.scaled import ScaledModel
from edgekiln.quantize.activations.replace import FloatFormat, Replacement, describe_replacement, substitutes
from edgekiln.quantize.activations.search import Budget, held_out, search
from edgekiln.quantize.activations.swap import Swap
from edgekiln.quantize.distillation.distill import Tuning, distill
from edgekiln.quantize.fixed_point import FixedProduct, equalize_for_fixed, fixed_rounding
from edgekiln.quantize.limits import FixedLimits
from edgekiln.quantize.qdq import equalize_for_qdq
from edgekiln.quantize.reconstruction import Layer, NumberFormat, Product, Reconstruction, reconstruct_layerwise
from edgekiln.quantize.statistics import Statistics, collect_statistics, is_large
from edgekiln.records.export import Substitute
from edgekiln.runtime.arrays import Array, Network


@dataclass(frozen=True)
class Quantized(Generic[Product]):
    product: Product
    layer_errors: tuple[LayerError, ...]  # one for each convolution, in running order
    replacement: Replacement | None  # where activations were replaced


class _Attempt(NamedTuple, Generic[Product]):
    replacement: Replacement | None
    reconstruction: Reconstruction[Product] | None  # None where the model stays in float
    unfitted: Statistics | None = None  # where the replacement's float model still waits for its refit


def run_pipeline(
    model: Model,
    pixels: Sequence[Array],
    equalize: Callable[[Model, Statistics], tuple[Model, Statistics, NumberFormat[Layer, Product]]] | None,
    substitute: Substitute | None,
    tuning: Tuning | None,
    threads: int,
    budget: Budget | None = None,
) -> _Attempt[Product]:
    """Run the stages in order. `equalize` chooses the number format; without it the model stays in float."""
    original, new_activations = model, substitutes(model, substitute) if substitute else {}
    searches = bool(new_activations) and substitute == "auto"

    def finish(used: Substitute | None, model: Model, stats: Statistics) -> _Attempt[Product]:
        plan, tuned, refitted = tuning if used else None, None, False
        # 3. Layer-wise reconstruction in float. Where stage 6 comes next, that serves for this one too.
        if used and (plan or not equalize):
            model, refitted = reconstruct_layerwise(model, stats, FloatFormat(model), threads).product, True
        # 4. Knowledge distillation. It moves the layers away from the original's, so stage 1 is done again.
        if plan and (tuned := distill(model, stats, plan, threads)):
            model, stats = tuned, collect_statistics(tuned, pixels, threads, stats.held_out) if equalize else stats
        result, unfitted = None, stats if used and not refitted else None
        if equalize:
            # 5. Cross-layer equalization, which also sets every tensor's range.
            equalized, stats, number_format = equalize(model, stats)
            # 6. Layer-wise reconstruction, with each layer's weights rounded by error feedback.
            keep, consume = bool(unfitted) and is_large(model), is_large(model) and not searches
            result = reconstruct_layerwise(equalized, stats, number_format, threads, keep, consume)
            if result.unrounded:
                model, unfitted = result.unrounded, None
        samples = plan.samples if plan and tuned else 0
        return _Attempt(describe_replacement(original, model, used, samples) if used else None, result, unfitted)

    with threadpool_limits(1):
        # 1. Calibration statistics.
        stats = collect_statistics(model, pixels, threads, held_out(len(pixels)) if searches else ())
        # 2. Activation replacement. `auto` runs the later stages for each form that it tries.
        if searches:
            assert budget, "auto needs a budget"
            return _refitted(search(model, stats, budget, partial(finish, substitute), _network_of, threads), threads)
        if new_activations:
            swap = Swap(model, stats, new_activations, fixed_rounding(model), threads)
            model, stats = swap.apply(swap.choose(float("inf")))
        return _refitted(finish(substitute if new_activations else None, model, stats), threads)


def _refitted(attempt: _Attempt[Product], threads: int) -> _Attempt[Product]:
    """Refit the float model from which the report tells what the replacement costs apart from INT8.

    A large model has its weights before rounding instead. They were fitted to INT8 inputs, and so overstate that cost.
    """
    if not (attempt.replacement and attempt.unfitted):
        return attempt
    model = attempt.replacement.model
    model = reconstruct_layerwise(model, attempt.unfitted, FloatFormat(model), threads).product
    return _Attempt(attempt.replacement._replace(model=model), attempt.reconstruction)


def _network_of(attempt: _Attempt[Product]) -> Network:
    assert attempt.replacement
    product = attempt.reconstruction and attempt.reconstruction.product
    return (
        fixed_network(product.fixed) if isinstance(product, FixedProduct) else float_network(attempt.replacement.model)
    )


def quantize_fixed(
    model: Model,
    pixels: Sequence[Array],
    limits: FixedLimits,
    substitute: Substitute | None = None,
    *,
    threads: int,
    tuning: Tuning | None = None,
    split_heads: bool = True,
    budget: Budget | None = None,
) -> Quantized[FixedProduct]:
    """Quantize to power-of-two scales, on prepared pictures. `substitute` takes the place of Mish and Swish."""
    equalize = partial(equalize_for_fixed, limits=limits, split_heads=split_heads)
    replacement, result, _ = run_pipeline(model, pixels, equalize, substitute, tuning, threads, budget)
    assert result
    return Quantized(result.product, result.layer_errors, replacement)


def quantize_scaled(model: Model, pixels: Sequence[Array], *, threads: int) -> Quantized[ScaledModel]:
    """Quantize to free symmetric scales, on prepared pictures. `formats.onnx.qdq.to_qdq` writes the result."""
    result = run_pipeline(model, pixels, partial(equalize_for_qdq, threads=threads), None, None, threads).reconstruction
    assert result
    return Quantized(result.product, result.layer_errors, None)


def replace_activations(
    model: Model,
    pixels: Sequence[Array],
    substitute: Substitute = "hard_swish",
    *,
    threads: int,
    tuning: Tuning | None = None,
    budget: Budget | None = None,
) -> Replacement:
    """Replace a model's Mish and Swish, and refit it in float, for another quantizer to take.

    `auto` takes no ReLU here: it pays only with equalization, which that quantizer may lack.
    """
    budget = budget and replace(budget, may_use_relu=False)
    replacement = run_pipeline(model, pixels, None, substitute, tuning, threads, budget).replacement
    assert replacement
    return replacement
