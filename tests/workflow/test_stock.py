"""The stock config's targets, at full size. Its files come from a mirror on loopback, under their real checksums."""

import json
import shutil

import onnx
import pytest
import yaml

from benchmarks.contenders.ours import for_kv260
from edgekiln.devices.vitis.check_limits import check_limits
from edgekiln.devices.vitis.fix_reader import read_fixed
from edgekiln.formats.onnx.integer import fixed_network
from edgekiln.formats.onnx.session import onnx_network
from edgekiln.runtime.tasks.pictures import prepare, read_picture
from edgekiln.runtime.tasks.spec import Spec
from tests.support import needs, vitis
from tests.support.http_server import serving
from tests.support.networks import assert_heads_close, read_outline, reference_case, write_seeded_weights
from tests.support.projects import Project

MIRRORED = (
    "coco/coco.names",
    "models/yolov3-tiny/yolov3-tiny.cfg",
    "models/yolov3-tiny/yolov3-tiny.weights",
    "cfgs/alexeyab/yolov4.cfg",
    "cfgs/model-zoo/yolov4-leaky-416.cfg",
)


@pytest.fixture
def mirror():
    with serving() as server:
        for path in map(needs.data, MIRRORED):
            server.add(f"/{path.name}", path.read_bytes())
        yield server


def stock_project(folder, target, changes, models=None, **options):
    """The stock config, with the reference pictures in place of all of COCO, and these changes to one target."""
    project = Project(folder, **options)
    shutil.copy(needs.ROOT / "config.yaml", folder)
    labels = needs.data("coco/annotations/instances_val2017.json")
    datasets = {"coco": {"images": {"path": str(needs.data("coco/val2017"))}, "labels": {"path": str(labels)}}}
    (folder / "local.yaml").write_text(
        yaml.safe_dump({"datasets": datasets, "models": models or {}, "targets": {target: changes}})
    )
    return project


@pytest.mark.slow
@pytest.mark.longest
def test_the_official_yolov3_tiny_gives_a_kv260_kit_an_rtx_engine_and_an_onnx_bundle(tmp_path, mirror):
    changes = {"calibration": {"images": 32}, "evaluation": {"skip": 32, "images": 50}}  # under the default limits
    project = stock_project(tmp_path / "project", "kv260_yolov3_tiny", changes, conda=True)
    goals = ["kv260_yolov3_tiny_kit", "rtx_yolov3_tiny", "onnx_yolov3_tiny"]
    project.build(*goals, "--configfile", "local.yaml", EDGEKILN_MIRROR=mirror.url)

    assert project.artifact("rtx_yolov3_tiny/bundle/rtx_yolov3_tiny.engine").read_bytes().startswith(b"vtrt")
    _, pixels, heads = reference_case("models/yolov3-tiny")
    shipped = onnx.load(project.artifact("onnx_yolov3_tiny/bundle/onnx_yolov3_tiny.onnx"))
    assert_heads_close(onnx_network(shipped)(pixels), heads)

    kit = project.artifact("kv260_yolov3_tiny/kit")
    fixed, picture = read_fixed(kit / "quantize_eval_model.pb"), read_picture(needs.data("coco/samples/dog.jpg"))
    outputs = fixed_network(fixed)(prepare(picture, Spec(416, 416, 3, (), ())))
    tensors = {
        f"{name}/aquant": each.transpose(1, 2, 0) for name, each in zip(fixed.model.outputs, outputs, strict=True)
    }
    found = vitis.library_decode((kit / "kv260_yolov3_tiny.prototxt").read_text(), tensors, (416, 416), (768, 576))
    darknet = json.loads(needs.data("models/yolov3-tiny/dog.mask123.darknet.json").read_text())["detections"]
    for name in ("dog", "car"):
        expected = next(each for each in darknet if each["name"] == name)
        assert any(
            each[0] == expected["class_id"] and list(each[2]) == pytest.approx(expected["box"], abs=25)
            for each in found
        ), found


def test_the_stock_leaky_yolov4_is_the_same_graph_with_other_activations():
    leaky, mish = (for_kv260(read_outline(needs.data(cfg))) for cfg in (MIRRORED[4], MIRRORED[3]))
    assert [conv.weight.shape for conv in leaky.convs] == [conv.weight.shape for conv in mish.convs]
    assert [node.inputs for node in leaky.nodes] == [node.inputs for node in mish.nodes]
    assert {node.activation.kind for node in leaky.nodes} == {"leaky", "linear"}


@pytest.mark.slow
@pytest.mark.exhaustive
@pytest.mark.parametrize(("model", "cfg"), [("yolov4_leaky", MIRRORED[4]), ("yolov4", MIRRORED[3])])
def test_a_full_size_yolov4_gives_a_legal_kit_and_then_a_bundle(tmp_path, mirror, model, cfg):
    """Seeded weights have no accuracy to lose, so this tests the size alone. yolov3-tiny tests the accuracy."""
    weights = write_seeded_weights(needs.data(cfg), tmp_path / "seeded.weights")
    target, changes = f"kv260_{model}", {"calibration": {"images": 4}, "evaluation": {"images": 2, "min_agreement": 0}}
    project = stock_project(tmp_path / "project", target, changes, {model: {"weights": {"path": str(weights)}}})
    options = {"EDGEKILN_MIRROR": mirror.url, "EDGEKILN_NO_CACHE": 1}
    project.build(f"{target}_kit", "--configfile", "local.yaml", **options)
    fixed = read_fixed(project.artifact(f"{target}/kit/quantize_eval_model.pb"))
    assert (len(fixed.model.convs), fixed.model.spec.width, check_limits(fixed)) == (110, 416, [])
    assert sum(conv.activation.kind == "hard_swish" for conv in fixed.model.convs) == (72 if model == "yolov4" else 0)

    project.tools = [vitis.tools_bin(tmp_path / "tools")]
    assert project.build(target, "--configfile", "local.yaml", **options).computed == {"compile_kit", "pack_archive"}
    assert f"{target}.xmodel" in project.manifest(target, "bundle")["files"]
    shutil.rmtree(tmp_path)  # 2 GB
