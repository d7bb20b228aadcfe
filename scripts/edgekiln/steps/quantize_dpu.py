"""Quantizes a prepared model with the DPU's arithmetic, and writes quantize_eval_model.pb."""

from dataclasses import replace
from pathlib import Path

from edgekiln.datasets.dataset import Pixels, load_dataset
from edgekiln.devices.vitis.graph_files import write_graphs
from edgekiln.devices.vitis.number_format import DPU_LIMITS
from edgekiln.devices.vitis.plan import QuantizeDpu
from edgekiln.devices.vitis.quantizing import budget_of
from edgekiln.devices.vitis.smartcam import BLUE_FIRST, for_smartcam
from edgekiln.devices.vitis.stages import describe_stages
from edgekiln.model.files import load_model
from edgekiln.quantize.distillation.distill import plan_tuning
from edgekiln.quantize.pipeline import quantize_fixed
from edgekiln.runtime.bundle.checksums import file_digest
from edgekiln.steps.common.exports import (
    describe_export,
    describe_layers,
    keep_replacement,
    read_export,
    write_export,
)
from edgekiln.steps.common.runner import Step, run_step


def quantize_dpu(step: Step, job: QuantizeDpu[Path]) -> None:
    model, export = load_model(job.model), read_export(job.prepared)
    result = quantize_fixed(
        model,
        Pixels(load_dataset(job.pictures), model.spec),
        DPU_LIMITS,
        job.replace_mish,
        threads=step.threads,
        tuning=plan_tuning(model, load_model(job.original), job.tuning),
        split_heads=job.split_heads,
        budget=budget_of(export["dpu"]),
    )
    if result.replacement:
        export = keep_replacement(step.out, *result.replacement, export)
    fixed, rewrites = result.product
    if export["dpu"].get("smartcam"):
        fixed, rewrites = replace(fixed, model=for_smartcam(fixed.model)), (*rewrites, BLUE_FIRST)
    if others := write_graphs(fixed, step.out / job.GRAPH):
        export["stages"], rewrites = [file_digest(file) for file in others], (*rewrites, describe_stages(fixed.model))
    export["layers"] = describe_layers(model, result.layer_errors)
    write_export(step.out, describe_export(fixed.model, rewrites, export))


if __name__ == "__main__":
    run_step(QuantizeDpu, quantize_dpu)
