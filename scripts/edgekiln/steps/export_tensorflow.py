"""Builds the model in Keras and saves it as .h5, and writes the frozen graph beside it."""

from pathlib import Path

from edgekiln.devices.tensorflow.export import write_tensorflow
from edgekiln.model.files import load_model
from edgekiln.steps.exports import describe_export
from edgekiln.steps.runner import Step, run_step
from edgekiln.store.digest import sha256_file


def export_tensorflow(step: Step, model: Path) -> None:
    original = load_model(model)
    write_tensorflow(original, step.out / "model.pb")
    # Later steps find the .h5 beside the graph. Its digest here puts it in their cache keys.
    describe_export(step.out, original, h5=sha256_file(step.out / "model.h5"))


if __name__ == "__main__":
    run_step(export_tensorflow)
