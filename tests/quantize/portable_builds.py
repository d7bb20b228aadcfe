"""Builds targets in this one process, and prints the digests of their INT8 files and verdicts.

python -m tests.quantize.portable_builds FOLDER TARGET...
"""

import edgekiln.steps  # noqa: F401  # isort: skip (as in every step, it pins the kernels before numpy is loaded)

import json
import sys
from pathlib import Path

from edgekiln.runtime.bundle.checksums import file_digest
from tests.support import needs, steps
from tests.support.projects import int8, shapes_project

TARGETS = {
    "tuned": int8(replace_activations="hard-swish", tuning=100),
    "auto": int8(tuning=False),
    "onnx_source": int8("onnx", model="yolo11n", calibration={"dataset": "coco", "images": 4}),
    "small": int8(replace_activations="hard-swish", tuning=False, size=[32, 32], evaluation={"images": 2}),
    "small_tuned": int8(replace_activations="hard-swish", tuning=100, size=[32, 32]),
    "small_qdq": int8("onnx", size=[32, 32]),
}


def main(folder, *names):
    targets = {name: TARGETS[name] for name in names}
    project = shapes_project(Path(folder), targets, model="tests/models/shapes-mish", pictures=12)
    if "onnx_source" in names:
        files = {"onnx": "onnx/trained/yolo11n_320_rebuilt.onnx", "names": "coco/coco.names"}
        project.config["models"]["yolo11n"] = {key: str(needs.data(path)) for key, path in files.items()}
        project.config["datasets"]["coco"] = {"images": str(needs.data("coco/train2017"))}
        project.config["targets"]["onnx_source"]["evaluation"] = {"images": 4}
    digests = {}
    for name in names:
        steps.judged(project, name)
        verdict = steps.plan(project).goals[name].verdict
        (shipped,) = (job.spec.file for job in verdict.job.chain if job.step == "check_file")
        digests[name] = [file_digest(project.folder / each.path)[:16] for each in (shipped, verdict)]
    print(json.dumps(digests))


if __name__ == "__main__":
    main(*sys.argv[1:])
