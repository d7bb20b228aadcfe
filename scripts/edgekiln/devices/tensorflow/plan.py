"""The step that makes a frozen graph and a Keras file."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

from edgekiln.devices.family import ExportInputs, Planner
from edgekiln.devices.operators import plan_operator_check
from edgekiln.records.jobs import Input, Job, Made
from edgekiln.records.spec import After, File, Output, StepSpec
from edgekiln.records.steps import EXPORT_FILE

if TYPE_CHECKING:
    from edgekiln.config.targets import Target


@dataclass(frozen=True, kw_only=True)
class ExportTensorflow(StepSpec[File]):
    rule = "export_tensorflow"
    GRAPH, KERAS, EXPORT = Output("model.pb"), Output("model.h5"), EXPORT_FILE

    model: File
    supported: After[File | None] = None  # see `CheckOperators`


class TensorflowPlanner(Planner):
    def plan_export(self, target: "Target", inputs: ExportInputs) -> Made:
        export = ExportTensorflow[Input](model=inputs.model, supported=plan_operator_check(target, inputs.model))
        return Job(export, target.model, "tensorflow").file(ExportTensorflow.GRAPH)


PLANNER = TensorflowPlanner()
