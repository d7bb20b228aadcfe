"""Writes the ONNX file that ships, for onnxruntime or TensorRT: its precision, its batch and its outputs."""

from pathlib import Path

import onnx

from edgekiln.devices.onnx.export import finish
from edgekiln.formats.onnx.save import save_onnx
from edgekiln.formats.onnx.writer import to_onnx
from edgekiln.model.files import load_model
from edgekiln.steps.exports import describe_export
from edgekiln.steps.runner import Step, run_step


def export_onnx(
    step: Step,
    model: Path,
    device: str,
    precision: str,
    outputs: str,
    batch: list[int] | None,
    quantized: Path | None = None,
    described: Path | None = None,
) -> None:
    original = load_model(model)
    proto = onnx.load(quantized) if quantized else to_onnx(original)
    proto, spec = finish(proto, original.spec, device=device, precision=precision, outputs=outputs, batch=batch)
    describe_export(step.out, original, earlier=described, spec=spec.to_json())
    save_onnx(proto, step.out / "model.onnx")


if __name__ == "__main__":
    run_step(export_onnx)
