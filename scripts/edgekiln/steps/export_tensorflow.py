"""Builds the model in Keras and saves it as .h5, and writes the frozen graph beside it."""

from pathlib import Path

from edgekiln.devices.tensorflow.export import write_tensorflow
from edgekiln.devices.tensorflow.plan import ExportTensorflow
from edgekiln.model.files import load_model
from edgekiln.runtime.bundle.checksums import file_digest
from edgekiln.steps.common.exports import (
    describe_export,
    write_export,
)
from edgekiln.steps.common.runner import Step, run_step


def export_tensorflow(step: Step, job: ExportTensorflow[Path]) -> None:
    model = load_model(job.model)
    write_tensorflow(model, step.out / job.GRAPH)
    export = describe_export(model)
    export["h5"] = file_digest(step.out / job.KERAS)
    write_export(step.out, export)


if __name__ == "__main__":
    run_step(ExportTensorflow, export_tensorflow)
