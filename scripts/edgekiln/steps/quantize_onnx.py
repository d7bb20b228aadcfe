"""Quantizes a model to INT8 with Q/DQ nodes, for TensorRT and onnxruntime."""

from pathlib import Path

from edgekiln.evaluate.datasets import Pixels, load_dataset
from edgekiln.formats.onnx.qdq import to_qdq
from edgekiln.formats.onnx.save import save_onnx
from edgekiln.model.files import load_model
from edgekiln.quantize.scaled import quantize_scaled
from edgekiln.steps.exports import describe_export, describe_layers
from edgekiln.steps.runner import Step, run_step


def quantize_onnx(step: Step, model: Path, pictures: Path) -> None:
    original = load_model(model)
    result = quantize_scaled(original, Pixels(load_dataset(pictures), original.spec), threads=step.threads)
    save_onnx(to_qdq(result.scaled), step.out / "model.onnx")
    describe_export(step.out, original, layers=describe_layers(original, result.layer_errors))


if __name__ == "__main__":
    run_step(quantize_onnx)
