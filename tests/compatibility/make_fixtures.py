"""Makes the fixtures of the current format with the real workflow. See README.md."""

import shutil
import tempfile
from pathlib import Path

from edgekiln.runtime.bundle.checksums import file_digest
from edgekiln.runtime.bundle.manifest import FORMAT
from edgekiln.store.pins import pin
from tests.support.projects import Project

HERE = Path(__file__).parent


def make_fixtures(destination, scratch):
    destination.mkdir()  # A format's fixtures are made once.
    project = Project(scratch / "project")
    weights = Path(shutil.copy(HERE / "tiny.onnx", project.folder))
    gate = {"model": "tiny", "evaluation": {"dataset": "scenes", "max_loss": 100, "min_agreement": 0}}
    project.config = {
        "models": {"tiny": {"onnx": "tiny.onnx"}},
        "datasets": {"scenes": {"generated": {"count": 8, "seed": 1}}},
        "targets": {
            "tiny_kv260": {**gate, "device": "kv260", "calibration": {"dataset": "scenes", "images": 4}},
            "tiny_orin": {**gate, "device": "jetson-orin"},
            "tiny_onnx": {**gate, "device": "onnx"},
        },
        "groups": {"nightly": ["tiny_onnx"]},
        "publish": "published",
    }
    project.build("tiny_kv260_kit", "tiny_orin_kit", "nightly")
    for archive in project.folder.glob("artifacts/*/*.tar.gz"):
        shutil.copy(archive, destination)
    # The pointer and its summary. The archive that they name is the one above.
    others = shutil.ignore_patterns("*.tar.gz", "*.html")
    shutil.copytree(project.folder / "published", destination / "published", ignore=others)
    pin(project.folder / "edgekiln.lock", ["https://example.org/tiny.onnx"], file_digest(weights))
    shutil.copy(project.folder / "edgekiln.lock", destination)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as name:
        make_fixtures(HERE / f"format{FORMAT}", Path(name))
