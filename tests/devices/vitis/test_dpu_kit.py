"""What a DPU kit holds, and its install script."""

import json
import os
import shutil

import numpy as np
import pytest

from edgekiln.devices.vitis.fix_writer import output_names, write_fixed
from edgekiln.devices.vitis.kit import read_network
from edgekiln.devices.vitis.smartcam import smartcam_files
from edgekiln.runtime.bundle.manifest import read_manifest
from edgekiln.runtime.tasks.detection.decode import decode
from edgekiln.runtime.tasks.pictures import prepare, read_picture, to_fixed
from edgekiln.sources.darknet.read import read_model
from tests.support import dpu_kits, needs, vitis
from tests.support.networks import model_from_text

SMARTCAM = 0x101000016010406
CAR, DOG = 2, 16


def load(path):
    return json.loads(path.read_text())


def library_boxes(kit, graph_names, spec, picture):
    """Run the kit's graph, and decode it by its prototxt alone."""
    text, size = (kit / "tiny.prototxt").read_text(), (spec.width, spec.height)
    pixels, position = prepare(picture, spec), read_manifest(kit)["dpu"]["input"]["fix_point"]
    np.testing.assert_array_equal(vitis.library_input(text, picture, size, position), to_fixed(pixels, position))
    heads = read_network(kit / "quantize_eval_model.pb", spec)(pixels)
    outputs = {name: head.transpose(1, 2, 0) for name, head in zip(graph_names, heads, strict=True)}
    return vitis.library_decode(text, dict(sorted(outputs.items())), size, picture.shape[1::-1])


def assert_finds_dog_and_car(found, reference):
    """`reference` has classes and boxes, best first."""
    for label in (DOG, CAR):
        box = next(box for class_id, box in reference if class_id == label)
        assert any(ours.label == label and np.allclose(ours.box, box, atol=0.15 * max(box[2:])) for ours in found), box


@pytest.mark.slow
def test_yolov3_tiny_in_int8_finds_the_dog_and_the_car(tmp_path):
    folder = needs.data("models/yolov3-tiny")
    model = read_model(folder / "yolov3-tiny.cfg", folder / "yolov3-tiny.weights", masks=[[3, 4, 5], [1, 2, 3]])
    pictures = [read_picture(path) for path in sorted(needs.data("coco/train2017").glob("*.jpg"))[:8]]
    fixed = dpu_kits.quantized(dpu_kits.for_dpu(model), pictures)
    write_fixed(fixed, tmp_path / "graph.pb")
    dog = read_picture(needs.data("coco/samples/dog.jpg"))
    kit = dpu_kits.make_kit(tmp_path / "kit", tmp_path / "graph.pb", fixed.model.spec, dog, target="tiny")
    found = library_boxes(kit, output_names(fixed), fixed.model.spec, dog)
    darknet = load(folder / "dog.mask123.darknet.json")["detections"]
    assert_finds_dog_and_car(found, [(box["class_id"], box["box"]) for box in darknet])


def test_a_graph_from_amds_quantizer(tmp_path):
    folder, graph = needs.data("models/yolo-fastest-1.1"), needs.data("vitis/quantized/yolo-fastest-1.1.pb")
    spec = read_model(folder / "yolo-fastest-1.1.cfg", folder / "yolo-fastest-1.1.weights").spec
    dog = read_picture(needs.data("coco/samples/dog.jpg"))
    kit = dpu_kits.make_kit(tmp_path / "kit", graph, spec, dog, target="tiny", fingerprint=vitis.KV260 | 1 << 29)
    assert read_manifest(kit)["dpu"]["outputs"] == [
        {"layer_name": "l120/BiasAdd", "shape": [1, 10, 10, 255], "fix_point": 2},
        {"layer_name": "l129/BiasAdd", "shape": [1, 20, 20, 255], "fix_point": 2},
    ]
    found = library_boxes(kit, ["l120/BiasAdd/aquant", "l129/BiasAdd/aquant"], spec, dog)
    with np.load(graph.with_suffix(".npz")) as amds:  # Its boxes are too coarse to be compared with Darknet's.
        heads = [amds[f"{layer}__BiasAdd__aquant"].transpose(2, 0, 1) / 4 for layer in ("l120", "l129")]
    assert_finds_dog_and_car(found, [(box.class_id, box.box) for box in decode(heads, spec, dog.shape[1::-1])])
    assert dpu_kits.compile_kit(kit).returncode == 0


def test_smartcam_is_given_no_more_classes_than_it_has_room_for():
    files = smartcam_files("tiny", [f"class {number}" for number in range(21)], 7)
    assert files["drawresult.json"]["kernels"][0]["config"]["classes"] == []


def test_a_kit_for_smartcam(tmp_path):
    labels = ('a "quoted" one', "größe", *dpu_kits.demo_fixed().model.spec.labels[2:])
    kit = dpu_kits.demo_kit(tmp_path, {"labels": labels}, smartcam=True, fingerprint=SMARTCAM)
    assert load(kit / "arch.json") == {"fingerprint": "0x101000016010406"}
    ours, amds = load(kit / "smartcam/label.json"), load(needs.data("vitis/compiled/ssd_adas_pruned_0_95/label.json"))
    assert (ours.keys(), ours["labels"][0].keys()) == (amds.keys(), amds["labels"][0].keys())
    assert tuple(entry["name"] for entry in ours["labels"]) == labels
    configs = {path.stem: load(path)["kernels"][0]["config"] for path in kit.glob("smartcam/[adp]*.json")}
    assert [configs["preprocess"][f"scale_{colour}"] for colour in "rgb"] == [0.5] * 3
    assert (configs["aiinference"]["model-name"], configs["aiinference"]["model-class"]) == ("shapes", "YOLOV3")
    assert tuple(entry["name"] for entry in configs["drawresult"]["classes"]) == labels
    readme = (kit / "README.md").read_text()
    assert "xmutil loadapp kv260-smartcam" in readme and "--aitask shapes" in readme and "would abort" not in readme


@pytest.mark.parametrize("settings", [{"device": "zcu104"}, {"spec_changes": {"letterbox": True}}])
def test_no_smartcam_files_where_it_cannot_run(tmp_path, settings):
    kit = dpu_kits.demo_kit(tmp_path, **settings)
    assert (kit / "shapes.prototxt").exists() and not (kit / "smartcam").exists()
    assert "--smartcam" not in (kit / "README.md").read_text() + (kit / "install").read_text()


def test_a_grey_model_has_no_prototxt_and_says_why(tmp_path):
    cfg = "[net]\nwidth=32\nheight=32\nchannels=1\n[convolutional]\nfilters=6\nsize=3\npad=1\nactivation=linear\n"
    model = model_from_text(cfg + "[yolo]\nmask=0\nanchors=8,8\nclasses=1\nnum=1\n", tmp_path)
    pictures = dpu_kits.demo_pictures(2)
    write_fixed(dpu_kits.quantized(dpu_kits.for_dpu(model), pictures), tmp_path / "graph.pb")
    kit = dpu_kits.make_kit(tmp_path / "kit", tmp_path / "graph.pb", model.spec, pictures[0])
    section = read_manifest(kit)["dpu"]
    assert section["prototxt"] is None and "grey" in section["no_prototxt"]
    assert section["no_prototxt"] in (kit / "README.md").read_text()
    assert not [*kit.glob("*.prototxt"), *kit.glob("install"), *kit.glob("smartcam")]
    assert dpu_kits.compile_kit(kit).returncode == 0
    assert "0 of 6,144 INT8" in dpu_kits.run(kit / "selftest", env=vitis.board_environment(tmp_path / "board")).stdout


@pytest.fixture(scope="module")
def bundle(tmp_path_factory):
    kit = dpu_kits.demo_kit(tmp_path_factory.mktemp("it's a $kit"), smartcam=True)
    assert "is a kit" in install(kit, kit.parent / "models").stderr
    assert dpu_kits.compile_kit(kit).returncode == 0
    return kit


def install(bundle, *arguments, **variables):
    return dpu_kits.run(bundle / "install", *arguments, env=os.environ | variables)


def test_install_replaces_a_model_and_leaves_nothing_behind(bundle, tmp_path):
    models = tmp_path / "my $models; *"
    for result in (install(bundle, models), install(bundle, VAI_LIBRARY_MODELS_DIR=str(models))):
        assert (result.returncode, result.stderr) == (0, "")
        for name in ("shapes.xmodel", "shapes.prototxt"):
            assert (models / "shapes" / name).read_bytes() == (bundle / name).read_bytes()
        assert len(list(models.iterdir())) == 2  # the link and its folder
    assert (models / "shapes").stat().st_mode & 0o055 == 0o055


def test_install_keeps_a_folder_that_it_did_not_make(bundle, tmp_path):
    (tmp_path / "shapes").mkdir()
    (tmp_path / "shapes/notes.txt").write_text("mine")
    result = install(bundle, tmp_path)
    (kept,) = tmp_path.glob(".*/notes.txt")
    assert str(kept.parent) in result.stdout and (tmp_path / "shapes/shapes.xmodel").exists()


@pytest.mark.parametrize("fault", ["damaged", "full disk"])
def test_a_failed_install_leaves_the_old_model(bundle, tmp_path, fault):
    models, copy = tmp_path / "models", shutil.copytree(bundle, tmp_path / "copy")
    install(bundle, models)
    before = sorted(models.rglob("*")), (models / "shapes").readlink()
    (tmp_path / "bin").mkdir()
    if fault == "damaged":
        (copy / "shapes.xmodel").write_bytes(b"other")
    else:
        (tmp_path / "bin/cp").write_text("#!/bin/sh\necho 'No space left on device' >&2\nexit 1\n")
        (tmp_path / "bin/cp").chmod(0o755)
    result = install(copy, models, PATH=f"{tmp_path / 'bin'}:{os.defpath}")
    assert result.returncode == 1
    assert ("shapes.xmodel: FAILED" if fault == "damaged" else "Nothing was changed") in result.stderr
    assert (sorted(models.rglob("*")), (models / "shapes").readlink()) == before


def test_install_for_smartcam(bundle, tmp_path):
    assert "There is no" in install(bundle, "--smartcam", tmp_path).stderr
    (tmp_path / "share").mkdir()
    assert install(bundle, "--smartcam", tmp_path).returncode == 0
    assert sorted(os.listdir(tmp_path / "share/vvas/shapes")) == [
        "aiinference.json",
        "drawresult.json",
        "preprocess.json",
    ]
    model = set(os.listdir(tmp_path / "share/vitis_ai_library/models/shapes"))
    assert {"shapes.xmodel", "shapes.prototxt", "label.json"} <= model
