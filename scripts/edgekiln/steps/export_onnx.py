"""Writes the ONNX file that ships, for onnxruntime or TensorRT: its precision, its batch and its outputs."""

from pathlib import Path

import onnx

from edgekiln.devices.onnx.export import finish
from edgekiln.devices.onnx.plan import ExportOnnx
from edgekiln.formats.onnx.writer import to_onnx
from edgekiln.model.files import load_model
from edgekiln.steps.common.exports import (
    describe_export,
    read_export,
    write_export,
)
from edgekiln.steps.common.runner import Step, run_step


def export_onnx(step: Step, job: ExportOnnx[Path]) -> None:
    model = load_model(job.model)
    proto = onnx.load(job.quantized) if job.quantized else to_onnx(model)
    proto, spec = finish(proto, model.spec, precision=job.precision, outputs=job.outputs, batch=job.batch)
    export = describe_export(model, earlier=read_export(job.described) if job.described else None)
    export["spec"] = spec.to_json()
    write_export(step.out, export)
    del model  # saving holds the weights twice more
    onnx.save(proto, step.out / job.ONNX)


if __name__ == "__main__":
    run_step(ExportOnnx, export_onnx)
