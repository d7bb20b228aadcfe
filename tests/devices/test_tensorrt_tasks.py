"""TensorRT kits of the models that only ONNX files give: other heads, other tasks, attention and tails."""

from dataclasses import replace

import pytest

from edgekiln.sources.onnx.read import read_model
from tests.devices.tensorflow import onnx_cases
from tests.support import kits, needs, tensorrt
from tests.support.foreign_models import attention, conv, tail_model


def with_attention_and_a_tail():
    model = tail_model("shares = Softmax<axis = 1>(x)\ny = Mul(shares, far)\nyflat = Flatten(x)", far=1000.0)
    nodes = (*model.nodes, attention(), conv("last", "block", 4, 4))
    return replace(model, nodes=nodes, tail=replace(model.tail, inputs=("last",)))


MODELS = {"detect": onnx_cases.detector, "classify": onnx_cases.classifier, "tensors": with_attention_and_a_tail}


def assert_rtx_builds(kit):
    kits.succeeds(kit / "compile", env=tensorrt.real_rtx())
    assert (kit / "shapes.engine").read_bytes().startswith(b"vtrt")


@pytest.mark.parametrize(
    ("task", "name", "device", "precision"),
    [
        ("detect", "orin", "jetson-orin", "int8"),
        ("classify", "xavier", "jetson-xavier", "int8"),
        ("tensors", "nano", "jetson-nano", "fp16"),
    ],
)
def test_each_task_compiles_and_passes_its_selftest(tmp_path, task, name, device, precision):
    kit = kits.make_kit(tmp_path / "kit", device, precision, model=MODELS[task]())
    env = tensorrt.machine(tmp_path / "machine", name)
    kits.succeeds(kit / "compile", env=env)
    assert "passed its selftest" in kits.succeeds(kit / "selftest", env=env)
    kept = {layer.split("/")[0] for layer in tensorrt.build_settings(kit / "shapes.engine")["float32_layers"]}
    assert kept == ({"tail"} if task == "tensors" else set())


@pytest.mark.parametrize("precision", ["fp32", "fp16", "int8"])
@pytest.mark.parametrize("task", MODELS)
def test_tensorrt_for_rtx_builds_each_task(tmp_path, task, precision):
    assert_rtx_builds(kits.make_kit(tmp_path / "kit", "rtx", precision, model=MODELS[task]()))


@pytest.mark.parametrize("precision", ["fp16", "int8"])
def test_tensorrt_for_rtx_builds_every_kind_of_node(tmp_path, precision):
    assert_rtx_builds(kits.make_kit(tmp_path / "kit", "rtx", precision, model=onnx_cases.nodes()))


@pytest.mark.exhaustive
@pytest.mark.parametrize("name", ["yolov5n", "yolov8n", "yolo11n_320_rebuilt"])
def test_tensorrt_for_rtx_builds_trained_detectors_in_int8(tmp_path, name):
    model = read_model(needs.data(f"onnx/trained/{name}.onnx")).model
    assert_rtx_builds(kits.make_kit(tmp_path / "kit", "rtx", "int8", model=model))
