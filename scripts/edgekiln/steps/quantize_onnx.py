"""Quantizes a model to INT8 with Q/DQ nodes, for TensorRT and onnxruntime."""

from pathlib import Path

import onnx

from edgekiln.datasets.dataset import Pixels, load_dataset
from edgekiln.devices.onnx.plan import QuantizeOnnx
from edgekiln.formats.onnx.qdq import to_qdq
from edgekiln.model.files import load_model
from edgekiln.quantize.pipeline import quantize_scaled
from edgekiln.steps.common.exports import (
    describe_export,
    describe_layers,
    write_export,
)
from edgekiln.steps.common.runner import Step, run_step


def quantize_onnx(step: Step, job: QuantizeOnnx[Path]) -> None:
    model = load_model(job.model)
    result = quantize_scaled(model, Pixels(load_dataset(job.pictures), model.spec), threads=step.threads)
    onnx.save(to_qdq(result.product), step.out / job.ONNX)
    export = describe_export(model)
    export["layers"] = describe_layers(model, result.layer_errors)
    write_export(step.out, export)


if __name__ == "__main__":
    run_step(QuantizeOnnx, quantize_onnx)
