"""The step that makes an ONNX file for Unity."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

from edgekiln.devices.family import ExportInputs, Planner
from edgekiln.records.jobs import Input, Job, Made
from edgekiln.records.spec import File, Output, StepSpec
from edgekiln.records.steps import EXPORT_FILE

if TYPE_CHECKING:
    from edgekiln.config.targets import Target


@dataclass(frozen=True, kw_only=True)
class ExportUnity(StepSpec[File]):
    rule = "export_unity"
    ONNX, EXPORT = Output("model.onnx"), EXPORT_FILE

    model: File
    device: str


class UnityPlanner(Planner):
    def plan_export(self, target: "Target", inputs: ExportInputs) -> Made:
        return Job(ExportUnity[Input](model=inputs.model, device=target.device), target.model).file(ExportUnity.ONNX)


PLANNER = UnityPlanner()
