"""Writes an ONNX file in the dialect that one of Unity's importers reads correctly."""

from pathlib import Path

from edgekiln.devices.unity.export import to_unity_onnx
from edgekiln.formats.onnx.save import save_onnx
from edgekiln.model.files import load_model
from edgekiln.steps.exports import describe_export
from edgekiln.steps.runner import Step, run_step


def export_unity(step: Step, model: Path, device: str) -> None:
    original = load_model(model)
    proto, rewrites = to_unity_onnx(original, device)
    save_onnx(proto, step.out / "model.onnx")
    describe_export(step.out, original, rewrites)


if __name__ == "__main__":
    run_step(export_unity)
