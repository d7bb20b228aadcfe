"""Verdicts on outputs that a test chooses, and one small project with a bundle of each task."""

import json

import cv2
import numpy as np
import onnx
import pytest

from edgekiln.datasets.dataset import Dataset, Sample
from edgekiln.datasets.shapes import write_scenes
from edgekiln.runtime.tasks.spec import Spec
from edgekiln.tasks.task import Circumstances, task_of
from tests.support import image_models, steps
from tests.support.projects import Project

PICTURE = cv2.imencode(".png", np.random.default_rng(0).integers(0, 256, (16, 16, 3), np.uint8))[1].tobytes()


@pytest.fixture(scope="session")
def assess():
    def judge(heads, original, shipped, labels=(), folders=None, **limits):
        """`original` and `shipped` hold each picture's outputs."""
        spec = Spec(16, 16, 3, tuple(labels), tuple(heads))
        names = [f"{folders[index]}/{index}.png" if folders else f"{index}.png" for index in range(len(original))]
        dataset, task = Dataset([Sample(name, name, None, lambda: PICTURE) for name in names], []), task_of(spec)
        results = {
            name: task.run(lambda _, rest=iter(outputs): next(rest), spec, dataset, 1)  # noqa: B008
            for name, outputs in (("float", original), ("shipped", shipped))
        }
        limits = {"max_loss": 2.0, "min_agreement": 80.0, **limits}
        return task.assess(dataset, spec, json.loads(json.dumps(results)), limits, [], Circumstances())

    return judge


@pytest.fixture(scope="session")
def project(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("tasks") / "project")
    models = {
        "maps": image_models.maps_model(),
        "cells": image_models.list_model(),
        "colours": image_models.colour_classifier(),
    }
    models["maps"].metadata_props.add(key="license", value="AGPL-3.0 `<b>`\n# [x](y)")
    for name, proto in models.items():
        onnx.save(proto, project.folder / f"{name}.onnx")
    write_scenes(project.folder / "photos", 36, seed=3)
    image_models.write_class_folders(project.folder / "tints", 12)
    targets = {"cells": {"model": "cells", "device": "onnx"}}
    for model, dataset in (("maps", "photos"), ("colours", "tints")):
        target = {"model": model, "device": "onnx", "evaluation": {"dataset": dataset}}
        int8 = {"precision": "int8", "calibration": {"dataset": dataset, "images": 12}}
        targets |= {model: target, f"{model}_int8": target | int8}
    project.config = {
        "models": {name: {"onnx": f"{name}.onnx", "input": image_models.INPUT} for name in models},
        "datasets": {name: {"images": name} for name in ("photos", "tints")},
        "targets": targets,
    }
    for target in targets:
        steps.computed_by(project, target)
    return project
