"""Builds the model in Keras and saves it as .h5, and writes the frozen graph beside it."""

from pathlib import Path

from edgekiln.formats.graphdef.protos import to_bytes
from edgekiln.formats.graphdef.writer import to_graphdef
from edgekiln.formats.keras.h5 import write_h5
from edgekiln.model.files import load_model
from edgekiln.steps.exports import describe_export
from edgekiln.steps.runner import Step, run_step
from edgekiln.store.digest import sha256_file


def export_tensorflow(step: Step, model: Path) -> None:
    original = load_model(model)
    write_h5(original, step.out / "model.h5")
    (step.out / "model.pb").write_bytes(to_bytes(to_graphdef(original)))
    # Later steps find the .h5 beside the graph. Its digest here puts it in their cache keys.
    describe_export(step.out, original, h5=sha256_file(step.out / "model.h5"))


if __name__ == "__main__":
    run_step(export_tensorflow)
