"""Has AMD's vai_q_tensorflow quantize a prepared model, through a toolchain."""

from pathlib import Path

from edgekiln.datasets.dataset import Pixels, load_dataset
from edgekiln.devices.vitis.plan import QuantizeVaiQ
from edgekiln.devices.vitis.quantizing import budget_of
from edgekiln.devices.vitis.smartcam import BLUE_FIRST, for_smartcam
from edgekiln.devices.vitis.toolchain import identify_vai_q
from edgekiln.devices.vitis.vai_q import quantize_with_vai_q
from edgekiln.errors import KilnError
from edgekiln.model.files import load_model
from edgekiln.model.nodes import Opaque
from edgekiln.quantize.activations.replace import replaceable
from edgekiln.quantize.distillation.distill import plan_tuning
from edgekiln.quantize.pipeline import replace_activations
from edgekiln.steps.common.exports import (
    describe_export,
    keep_replacement,
    read_export,
    write_export,
)
from edgekiln.steps.common.runner import Step, run_step
from edgekiln.store.atomic import scratch_folder
from edgekiln.toolchains.vendor import open_toolchain


def quantize_vai_q(step: Step, job: QuantizeVaiQ[Path]) -> None:
    model, export = load_model(job.model), read_export(job.prepared)
    if hosted := next((node for node in model.nodes if isinstance(node, Opaque)), None):
        raise KilnError(
            f"{model.where(hosted)}: vai_q_tensorflow cannot take attention. Remove the target's `quantizer`."
        )
    dataset, tuning = load_dataset(job.pictures), plan_tuning(model, load_model(job.original), job.tuning)
    if job.replace_mish and replaceable(model):
        pixels, budget = Pixels(dataset, model.spec), budget_of(export["dpu"])
        replacement = replace_activations(
            model, pixels, job.replace_mish, threads=step.threads, tuning=tuning, budget=budget
        )
        model, export = replacement.model, keep_replacement(step.out, *replacement, export)
    model, rewrites = (for_smartcam(model), [BLUE_FIRST]) if export["dpu"].get("smartcam") else (model, [])
    pixels = Pixels(dataset, model.spec)
    toolchain, timeout = open_toolchain(job.tool)
    with scratch_folder(step.out.parent) as scratch:
        quantize_with_vai_q(model, pixels, toolchain, scratch / "job", timeout=timeout).rename(step.out / job.GRAPH)
    write_export(step.out, describe_export(model, rewrites, export))


def identify_tool(step: Step, job: QuantizeVaiQ[Path]) -> str:
    toolchain, timeout = open_toolchain(job.tool)
    with scratch_folder(step.out.parent) as scratch:
        return identify_vai_q(toolchain, scratch / "job", timeout=timeout)


if __name__ == "__main__":
    run_step(QuantizeVaiQ, quantize_vai_q, identity=identify_tool)
