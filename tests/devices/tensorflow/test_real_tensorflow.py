"""The Keras file and the frozen graph in real TensorFlow. It is slow to start, so one process runs many cases."""

import json
import os
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from edgekiln.devices.assemble import write_kit
from edgekiln.devices.contents import KitRequest
from edgekiln.devices.tensorflow import kit
from edgekiln.errors import KilnError
from edgekiln.formats.onnx.session import onnx_network
from edgekiln.formats.onnx.writer import to_onnx
from edgekiln.model.files import save_model
from edgekiln.runtime.backends.tensorflow.run import import_tensorflow
from tests.devices.tensorflow.onnx_cases import CASES
from tests.support import needs
from tests.support.foreign_models import pixels_for
from tests.support.networks import LAYER_CASES, TRAINED, reference_case
from tests.support.random_cfgs import random_case
from tests.support.tensorflow import current_tensorflow, run_script, tensorflow_1_15, tensorflow_2_8

HERE = Path(__file__).parent
RUNS = [f"{version}.{kind}" for version in ("current", "2.8.4", "1.15.5") for kind in ("h5", "pb")]


def store_case(folder, model, pixels):
    folder.mkdir()
    save_model(model, folder / "model.npz")
    np.save(folder / "pixels.npy", pixels)
    (folder / "manifest.json").write_text(json.dumps({"model_file": "model.pb", "detector": model.spec.to_json()}))
    return folder


def assert_all_match(cases, tmp_path, tolerance):
    heads = {store_case(tmp_path / Path(name).name, model, pixels): known for name, (model, pixels, known) in cases}
    run_script(current_tensorflow(), HERE / "write_and_run.py", *heads)
    for python in (tensorflow_2_8(), tensorflow_1_15()):
        run_script(python, HERE / "run_in_old.py", *heads)
    errors = {}
    for folder, expected in heads.items():
        for run in RUNS:
            with np.load(folder / f"{run}.npz") as stored:
                found = list(stored.values())
            assert [head.shape for head in found] == [head.shape for head in expected], (folder.name, run)
            errors[folder.name, run] = np.max([np.abs(a - b).max() for a, b in zip(found, expected, strict=True)])
    print({run: max(error for (_, each), error in errors.items() if each == run) for run in RUNS})
    assert {key: error for key, error in errors.items() if not error <= tolerance} == {}


@pytest.mark.slow
def test_every_reference_case_matches_darknet(tmp_path):
    assert_all_match(((case, reference_case(case)) for case in LAYER_CASES + TRAINED), tmp_path, 1e-3)


@pytest.mark.slow
def test_random_networks_match_the_reference(tmp_path):
    assert_all_match(((f"seed{seed}", random_case(seed, tmp_path)) for seed in range(24)), tmp_path, 1e-4)


@pytest.mark.slow
def test_what_onnx_models_have_matches_onnxruntime(tmp_path):
    def case(model):
        return model, pixels_for(model), onnx_network(to_onnx(model))(pixels_for(model))

    assert_all_match(((name, case(make())) for name, make in CASES.items()), tmp_path, 1e-4)


@pytest.mark.slow
def test_bundle_is_reproducible_and_its_selftest_and_readme_run(tmp_path):
    model, pixels, _ = reference_case("layers/non-square")
    first, second = (store_case(tmp_path / name, model, pixels) for name in ("first", "second"))
    for folder in (first, second):
        run_script(current_tensorflow(), HERE / "write_and_run.py", folder)
    for name in ("model.h5", "model.pb"):
        assert (first / name).read_bytes() == (second / name).read_bytes()

    bundle = tmp_path / "bundle"
    bundle.mkdir()
    request = KitRequest(
        "net", "tensorflow", "fp32", first / "model.pb", model.spec, needs.data("coco/samples/dog.jpg")
    )
    write_kit(bundle, request, kit.write_files(bundle, request), onnx_network(to_onnx(model)), {})
    subprocess.run([bundle / "selftest"], env={**os.environ, "PYTHON": str(current_tensorflow())}, check=True)
    (tmp_path / "example.py").write_text(re.search(r"```python\n(.*?)```", (bundle / "README.md").read_text(), re.S)[1])
    for python in (current_tensorflow(), tensorflow_1_15()):
        run_script(python, tmp_path / "example.py", cwd=bundle)


def test_missing_tensorflow_says_what_to_install(monkeypatch):
    monkeypatch.setitem(sys.modules, "tensorflow", None)
    with pytest.raises(KilnError, match="pip install tensorflow-cpu"):
        import_tensorflow()
