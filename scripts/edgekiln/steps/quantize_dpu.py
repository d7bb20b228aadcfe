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
from edgekiln.steps.replacement import keep_replacement
from edgekiln.steps.runner import Step, run_step


def quantize_dpu(step: Step, model: Path, prepared: Path, pictures: Path, replace_mish: Replacement | None) -> None:
    original = load_model(model)
    pixels = Pixels(load_dataset(pictures), original.spec)
    if replace_mish and replaceable(original):
        replacement, result = replace_and_quantize(original, pixels, DPU_LIMITS, replace_mish, threads=step.threads)
        prepared = keep_replacement(step.out, replacement, prepared)
    else:
        result = quantize_fixed(original, pixels, DPU_LIMITS, threads=step.threads)
    write_fixed(result.fixed, step.out / QUANTIZED_GRAPH)
    describe_export(
        step.out, result.fixed.model, earlier=prepared, layers=describe_layers(original, result.layer_errors)
    )


if __name__ == "__main__":
    run_step(quantize_dpu)
