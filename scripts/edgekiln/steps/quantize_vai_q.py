"""Has AMD's vai_q_tensorflow quantize a prepared model, through a toolchain."""

from pathlib import Path
from typing import Any

from edgekiln.devices.vitis.fit import Replacement
from edgekiln.devices.vitis.toolchain import QUANTIZER
from edgekiln.devices.vitis.vai_q import identify_vai_q, quantize_with_vai_q
from edgekiln.evaluate.datasets import Pixels, load_dataset
from edgekiln.model.files import load_model
from edgekiln.quantize.replace import replace_activations, replaceable
from edgekiln.steps.exports import describe_export
from edgekiln.steps.replacement import keep_replacement, plan_tuning
from edgekiln.steps.runner import Step, run_step
from edgekiln.steps.vendor import open_toolchain
from edgekiln.store.atomic import scratch_folder


def quantize_vai_q(
    step: Step,
    model: Path,
    original: Path,
    prepared: Path,
    pictures: Path,
    replace_mish: Replacement | None,
    tuning: int | None,
) -> None:
    floating = load_model(model)
    pixels = Pixels(load_dataset(pictures), floating.spec)
    planned = plan_tuning(floating, original, tuning)
    if replace_mish and replaceable(floating):
        replacement = replace_activations(floating, pixels, replace_mish, threads=step.threads, tuning=planned)
        floating, prepared = replacement.model, keep_replacement(step.out, replacement, prepared)
    toolchain, timeout = open_toolchain(step, QUANTIZER)
    with scratch_folder(step.out.parent) as scratch:
        graph = quantize_with_vai_q(floating, pixels, toolchain, scratch / "job", timeout=timeout)
        graph.rename(step.out / graph.name)
    describe_export(step.out, floating, earlier=prepared)


def identify_tool(step: Step, **_: Any) -> str:
    toolchain, timeout = open_toolchain(step, QUANTIZER)
    with scratch_folder(step.out.parent) as scratch:
        return identify_vai_q(toolchain, scratch / "job", timeout=timeout)


if __name__ == "__main__":
    run_step(quantize_vai_q, identity=identify_tool)
