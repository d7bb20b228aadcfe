"""A model with attention, from its kit to a board."""

import json

import numpy as np

from edgekiln.devices.vitis.graph_files import read_network
from edgekiln.formats.onnx.session import onnx_network
from edgekiln.formats.onnx.writer import to_onnx
from edgekiln.runtime.bundle.manifest import read_manifest
from edgekiln.runtime.tasks.pictures import prepare
from edgekiln.runtime.tasks.spec import Spec
from tests.support import dpu_kits, vitis
from tests.support.staged_models import attention_model, staged_kit


def test_the_simulated_chain_follows_the_float_model(tmp_path):
    kit, model = staged_kit(tmp_path), attention_model()
    manifest = read_manifest(kit)
    assert ["graph" in stage for stage in manifest["dpu"]["stages"]] == [True, False, True]
    pixels = prepare(dpu_kits.demo_pictures(12)[-1], model.spec)
    (found,) = read_network(kit / manifest["model_file"], Spec.from_json(manifest["detector"]))(pixels)
    (expected,) = onnx_network(to_onnx(model))(pixels)
    assert np.std(found - expected) < 0.1 * np.std(expected)


def test_one_compile_and_one_selftest_serve_every_stage(tmp_path):
    kit = staged_kit(tmp_path)
    compiled = dpu_kits.compile_kit(kit)
    assert compiled.returncode == 0, compiled.stderr
    assert sorted(path.name for path in kit.glob("*.xmodel")) == ["shapes_stage1.xmodel", "shapes_stage2.xmodel"]
    result = dpu_kits.run(kit / "selftest", "--json", env=vitis.board_environment(tmp_path / "board"))
    assert result.returncode == 0 and "note  0 of " in result.stderr, result.stderr
    speed = json.loads(result.stdout)["speed"]
    assert speed["dpu_fps"] >= speed["fps"] > 0
