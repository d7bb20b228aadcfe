"""The step that makes a frozen graph and a Keras file."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

from edgekiln.devices.family import ExportInputs, Planner
from edgekiln.records.jobs import Input, Job, Made
from edgekiln.records.spec import File, Output, StepSpec
from edgekiln.records.steps import EXPORT_FILE

if TYPE_CHECKING:
    from edgekiln.config.targets import Target


@dataclass(frozen=True, kw_only=True)
class ExportTensorflow(StepSpec[File]):
    rule = "export_tensorflow"
    GRAPH, KERAS, EXPORT = Output("model.pb"), Output("model.h5"), EXPORT_FILE

    model: File


class TensorflowPlanner(Planner):
    def plan_export(self, target: "Target", inputs: ExportInputs) -> Made:
        return Job(ExportTensorflow[Input](model=inputs.model), target.model, "tensorflow").file(ExportTensorflow.GRAPH)


PLANNER = TensorflowPlanner()
