"""The ONNX bundle as a device team gets it, and the configs for Triton and DeepStream."""

import configparser
import functools
import json
import subprocess
import sys
import tarfile
from dataclasses import replace
from importlib.metadata import version

import cv2
import numpy as np
import pytest
from google.protobuf import descriptor_pb2, message_factory, text_format
from uv import find_uv_bin

from edgekiln.runtime.tasks.pictures import to_float
from edgekiln.sources.darknet.read import read_model
from tests.support import kits, needs
from tests.support.pythons import python_with

# Triton's own schema, from its client package. That needs another protobuf, so it runs in an environment of its own.
READ_AS_TRITON = """
import sys
from tritonclient.grpc import model_config_pb2
sys.stdout.buffer.write(model_config_pb2.DESCRIPTOR.serialized_pb)
"""


@functools.cache
def triton_schema():
    described = subprocess.check_output([python_with("3.11", "tritonclient[grpc]==2.60.0"), "-c", READ_AS_TRITON])
    return message_factory.GetMessages([descriptor_pb2.FileDescriptorProto.FromString(described)])


def triton_config(kit):
    return text_format.Parse((kit / "config.pbtxt").read_text(), triton_schema()["inference.ModelConfig"]())


def nvinfer_config(kit):
    config = configparser.ConfigParser()
    config.read_string((kit / "config_infer_primary.txt").read_text())
    return config["property"]


def test_a_bundle_in_a_new_environment_finds_darknets_boxes_and_notices_one_changed_byte(tmp_path):
    source, dog = needs.data("models/yolov3-tiny"), needs.data("coco/samples/dog.jpg")
    model = read_model(source / "yolov3-tiny-mask123.cfg", source / "yolov3-tiny.weights", next(source.glob("*.names")))
    picture = cv2.imread(str(dog))
    with tarfile.open(tmp_path / "bundle.tar", "w") as archive:
        archive.add(kits.make_kit(tmp_path / "made", model=model, picture=picture), "bundle")
    subprocess.run(["tar", "xf", "bundle.tar"], cwd=tmp_path, check=True)
    bundle, venv = tmp_path / "bundle", tmp_path / "venv"
    packages = [f"{name}=={version(name)}" for name in ("numpy", "opencv-python-headless", "onnxruntime")]
    subprocess.run([find_uv_bin(), "venv", "-q", "--python", sys.executable, venv], check=True)
    subprocess.run([find_uv_bin(), "pip", "install", "-q", "--python", venv, *packages], check=True)
    env = {"PATH": f"{venv}/bin:/usr/bin:/bin"}
    assert "No module named" in kits.run("python3", "-c", "import edgekiln", env=env).stderr

    found = json.loads(kits.succeeds(bundle / "detect", dog, "--json", "-o", bundle / "dog.png", env=env))["detections"]
    expected = json.loads((source / "dog.mask123.darknet.json").read_text())["detections"]
    assert [box["label"] for box in found] == [box["name"] for box in expected]
    changed = (cv2.imread(str(bundle / "dog.png")) != picture).any(axis=2)
    for ours, theirs in zip(found, expected, strict=True):
        # Darknet's own resizer aligns corners, and OpenCV's does not.
        np.testing.assert_allclose(ours["box"], theirs["box"], atol=6)
        left, top, width, height = map(round, ours["box"])
        assert changed[top : top + height, left].all() and changed[top + height, left : left + width].all()
    assert changed.mean() < 0.1
    assert "passed its selftest" in kits.succeeds(bundle / "selftest", env=env)

    data = bytearray((bundle / "shapes.onnx").read_bytes())
    data[len(data) // 2] ^= 1
    (bundle / "shapes.onnx").write_bytes(data)
    assert "changed: shapes.onnx" in kits.fails(bundle / "selftest", env=env)


def test_triton_gets_whole_shapes_for_a_fixed_batch(tmp_path):
    kit, model = kits.make_kit(tmp_path / "kit"), kits.demo_model()
    config = triton_config(kit)
    assert (config.name, config.platform, config.max_batch_size) == ("shapes", "onnxruntime_onnx", 0)
    assert (kit / config.default_model_filename).is_file()
    assert not config.HasField("dynamic_batching")
    shapes = [(name, [1, *model.shapes[name]]) for name in ("input", *model.outputs)]
    assert [(each.name, list(each.dims)) for each in (*config.input, *config.output)] == shapes
    assert not (kit / "config_infer_primary.txt").exists()


def test_an_engine_with_boxes_and_a_batch_range_gets_both_configs(tmp_path):
    kit = kits.make_kit(tmp_path / "kit", "jetson-orin", "fp16", outputs="boxes", batch=[1, 2, 8])
    config = triton_config(kit)
    assert (config.platform, config.max_batch_size) == ("tensorrt_plan", 8)
    assert config.HasField("dynamic_batching")
    assert (list(config.input[0].dims), config.output[0].name, config.output[0].dims[1:]) == (
        [3, 128, 160],
        "output",
        [6],
    )
    nvinfer = nvinfer_config(kit)
    assert nvinfer["model-engine-file"] == config.default_model_filename == "shapes.engine"
    assert (kit / nvinfer["onnx-file"]).is_file()
    assert len((kit / nvinfer["labelfile-path"]).read_text().splitlines()) == nvinfer.getint("num-detected-classes")
    assert [nvinfer[key] for key in ("network-mode", "batch-size", "maintain-aspect-ratio")] == ["2", "2", "0"]
    assert 200 * nvinfer.getfloat("net-scale-factor") == pytest.approx(to_float(np.full((1, 1, 1), 200)).item())


def test_nvinfer_letterboxes_where_the_model_does(tmp_path):
    model = kits.demo_model()
    model = replace(model, spec=model.spec._replace(letterbox=True))
    nvinfer = nvinfer_config(kits.make_kit(tmp_path / "kit", model=model, outputs="boxes"))
    assert (nvinfer["maintain-aspect-ratio"], nvinfer["symmetric-padding"]) == ("1", "1")
    assert nvinfer["model-engine-file"] == "model_b1_gpu0_fp32.engine"


@pytest.mark.parametrize("name", ["config.pbtxt", "config_infer_primary.txt"])
def test_rtx_gets_no_config_for_servers_that_use_plain_tensorrt(tmp_path, name):
    kit = kits.make_kit(tmp_path / "kit", "rtx", outputs="boxes")
    assert not (kit / name).exists()
    assert name not in (kit / "README.md").read_text()
