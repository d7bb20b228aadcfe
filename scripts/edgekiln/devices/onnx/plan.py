"""The steps that make an ONNX file, for onnxruntime or for TensorRT."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

from edgekiln.devices.family import ExportInputs, Planner
from edgekiln.records.jobs import Input, Job, Made
from edgekiln.records.spec import File, Output, StepSpec
from edgekiln.records.steps import EXPORT_FILE

if TYPE_CHECKING:
    from edgekiln.config.targets import Target


@dataclass(frozen=True, kw_only=True)
class QuantizeOnnx(StepSpec[File]):
    rule = "quantize_onnx"
    ONNX, EXPORT = Output("model.onnx"), EXPORT_FILE

    model: File
    pictures: File


@dataclass(frozen=True, kw_only=True)
class ExportOnnx(StepSpec[File]):
    rule = "export_onnx"
    ONNX, EXPORT = Output("model.onnx"), EXPORT_FILE

    model: File
    quantized: File | None = None
    described: File | None = None  # the quantizer's export.json
    device: str
    precision: str
    outputs: str
    batch: list[int] | None


class OnnxPlanner(Planner):
    def plan_export(self, target: "Target", inputs: ExportInputs) -> Made:
        pictures = inputs.calibration
        quantize = Job(QuantizeOnnx[Input](model=inputs.model, pictures=pictures), target.model) if pictures else None
        export = ExportOnnx[Input](
            model=inputs.model,
            quantized=quantize.file(QuantizeOnnx.ONNX) if quantize else None,
            described=quantize.file(QuantizeOnnx.EXPORT) if quantize else None,
            device=target.device,
            precision=target.chosen_precision,
            outputs=target.outputs,
            batch=target.batch,
        )
        return Job(export, target.model).file(ExportOnnx.ONNX)


PLANNER = OnnxPlanner()
