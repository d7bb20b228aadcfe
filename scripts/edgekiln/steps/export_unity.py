"""Writes an ONNX file in the dialect that one of Unity's importers reads correctly."""

from pathlib import Path

import onnx

from edgekiln.devices.unity.export import to_unity_onnx
from edgekiln.devices.unity.plan import ExportUnity
from edgekiln.model.files import load_model
from edgekiln.steps.common.exports import (
    describe_export,
    write_export,
)
from edgekiln.steps.common.runner import Step, run_step


def export_unity(step: Step, job: ExportUnity[Path]) -> None:
    model = load_model(job.model)
    proto, rewrites = to_unity_onnx(model, job.device)
    onnx.save(proto, step.out / job.ONNX)
    write_export(step.out, describe_export(model, rewrites))


if __name__ == "__main__":
    run_step(ExportUnity, export_unity)
