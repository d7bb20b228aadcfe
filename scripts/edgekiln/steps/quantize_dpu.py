"""Quantizes a prepared model with the DPU's arithmetic, and writes quantize_eval_model.pb."""

from pathlib import Path

from edgekiln.devices.vitis.fit import Replacement
from edgekiln.devices.vitis.fix_writer import write_fixed
from edgekiln.devices.vitis.number_format import DPU_LIMITS
from edgekiln.devices.vitis.toolchain import QUANTIZED_GRAPH
from edgekiln.evaluate.datasets import Pixels, load_dataset
from edgekiln.model.files import load_model
from edgekiln.quantize.fixed import quantize_fixed
from edgekiln.quantize.replace import replace_and_quantize, replaceable
from edgekiln.steps.exports import describe_export, describe_layers
from edgekiln.steps.replacement import keep_replacement, plan_tuning
from edgekiln.steps.runner import Step, run_step


def quantize_dpu(
    step: Step,
    model: Path,
    original: Path,
    prepared: Path,
    pictures: Path,
    replace_mish: Replacement | None,
    tuning: int | None,
    split_heads: bool,
) -> None:
    floating = load_model(model)
    pixels = Pixels(load_dataset(pictures), floating.spec)
    planned = plan_tuning(floating, original, tuning)
    if replace_mish and replaceable(floating):
        replacement, result = replace_and_quantize(
            floating, pixels, DPU_LIMITS, replace_mish, threads=step.threads, tuning=planned, split_heads=split_heads
        )
        prepared = keep_replacement(step.out, replacement, prepared)
    else:
        result = quantize_fixed(floating, pixels, DPU_LIMITS, threads=step.threads, split_heads=split_heads)
    write_fixed(result.fixed, step.out / QUANTIZED_GRAPH)
    layers = describe_layers(floating, result.layer_errors)
    describe_export(step.out, result.fixed.model, result.rewrites, earlier=prepared, layers=layers)


if __name__ == "__main__":
    run_step(quantize_dpu)
