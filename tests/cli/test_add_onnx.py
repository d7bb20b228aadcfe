"""`add` with an ONNX file."""

import json
import pickle
from pathlib import Path

import numpy as np
import onnx
import pytest
from onnx import numpy_helper, parser

from edgekiln.datasets.shapes import LABELS
from edgekiln.plan.project import Project
from tests.support import needs
from tests.support.datasets import picture, write
from tests.support.new_project import config, selected

ANIMALS = ("ant", "bee", "cow")
LOGITS = "p = GlobalAveragePool(c)\ny = Flatten(p)"


def save_model(tail="y = Relu(c)", shape="1,3,16,16"):
    model = parser.parse_model(
        f'<ir_version: 8, opset_import: ["": 17]> g (float[1,3,16,16] x) => (float[{shape}] y) '
        f"{{c = Conv(x, w)\n{tail}}}"
    )
    weight = np.random.default_rng(0).normal(size=(3, 3, 1, 1)).astype(np.float32)
    model.graph.initializer.append(numpy_helper.from_array(weight, "w"))
    onnx.save(model, "best.onnx")


def save_folders(classes, count=2):
    for shade, file in enumerate(
        f"set/{split}/{name}/{number}.png" for split in ("train", "val") for name in classes for number in range(count)
    ):
        picture(Path(file), shade % 200, size=(8 + shade // 200, 8))


def test_a_stock_export_and_its_data_yaml_give_a_kit_that_plans(edgekiln):
    Path("best.onnx").symlink_to(needs.data("onnx/trained/yolo11n_320_rebuilt.onnx"))
    names = needs.data("coco/coco.names").read_text().splitlines()
    for shade, split in enumerate(("train", "val")):
        picture(Path(f"dataset/images/{split}/a.png"), shade)
        write(Path(f"dataset/labels/{split}/a.txt"), "16 0.5 0.5 0.5 0.5")
    write(Path("dataset/data.yaml"), f"train: images/train\nval: images/val\nnames: {names}")
    arguments = "add best.onnx --data dataset/data.yaml --device jetson-orin --precision int8 --json"
    said = json.loads(edgekiln(*arguments.split()).output)
    assert said["findings"]["model"].startswith("A detector of 80 classes")
    assert said["command"] == "snakemake --cores 4 jetson-orin_best_kit"
    steps = Project([Path("config.yaml")]).goals["jetson-orin_best_kit"].archive.job.chain
    assert {"read_onnx", "quantize_onnx", "judge_gates"} <= {job.spec.rule for job in steps}


def test_the_input_is_written_down_and_serves_the_next_target(edgekiln):
    save_model()
    options = "--task tensors --size 32 16 --color bgr --mean 104,117,123.5 --std 1 --resize letterbox"
    assert "An image model that gives y" in edgekiln("add", "best.onnx", "--device", "onnx", *options.split()).output
    edgekiln("add", "best.onnx", "--device", "onnx", "--precision", "fp16")
    given = {"color": "bgr", "mean": [104, 117, 123.5], "std": 1, "resize": "letterbox"}
    assert config()["models"] == {"best": {"onnx": "best.onnx", "task": "tensors", "size": [32, 16], "input": given}}
    assert list(config()["targets"]) == ["onnx_best", "onnx_best_fp16"]
    assert "a different models.best" in edgekiln("add", "best.onnx", "--device", "rtx", "--std", 2, status=1).output


def test_a_folder_for_each_logit_makes_a_classifier_that_calibrates_on_every_class(edgekiln):
    save_model(LOGITS, "1,3")
    save_folders(ANIMALS, count=101)
    run = edgekiln("add", "best.onnx", "--data", "set", "--device", "onnx", "--precision", "int8", "--target", "t")
    assert "A classifier of 3 classes" in run.output and "measures top-1" in run.output
    assert config()["models"]["best"] == {"onnx": "best.onnx", "names": "best.names", "task": "classify"}
    assert tuple(Path("best.names").read_text().split()) == ANIMALS
    folders = [sample.folder for sample in selected("calibration").samples]
    assert sorted(map(folders.count, ANIMALS)) == [33, 33, 34]


@pytest.mark.parametrize(("classes", "more"), [(LABELS, ()), (ANIMALS, ("--task", "tensors"))])
def test_a_vector_stays_a_tensor_if_the_folders_do_not_fit_or_the_user_says_so(edgekiln, classes, more):
    save_model(LOGITS, "1,3")
    save_folders(classes)
    edgekiln("add", "best.onnx", "--data", "set", "--device", "onnx", *more)
    assert config()["models"]["best"].get("task", "tensors") == "tensors"


def test_a_classifiers_folders_are_checked_as_the_gate_pairs_them(edgekiln):
    save_model(LOGITS, "1,3")
    save_folders(["001.Ant", "002.Bee"])
    write(Path("mine.names"), "\n".join(ANIMALS))
    add = ["add", "best.onnx", "--data", "set", "--device", "onnx", "--names", "mine.names"]
    assert "measures top-1" in edgekiln(*add).output
    picture(Path("set/val/dog/1.png"))
    assert "'dog'" in edgekiln(*add, status=1).output


def test_an_operator_that_the_device_lacks_is_refused_by_name(edgekiln):
    save_model("s = Sin(c)\ny = Conv(s, w)")
    before = Path("config.yaml").read_bytes()
    said = edgekiln("add", "best.onnx", "--pictures", "photos", status=1).output
    assert "Sin" in said and "onnx" in said.partition("Sin")[2]
    assert Path("config.yaml").read_bytes() == before


class Marker:
    def __reduce__(self):
        return open, ("unpickled", "w")


@pytest.mark.parametrize(
    ("file", "command"),
    [
        ("my best.pt", "yolo export model='my best.pt' format=onnx"),
        ("best.h5", "tf2onnx.convert --keras best.h5 --output best.onnx"),
        ("best.pb", "tf2onnx.convert --graphdef best.pb"),
        ("best.tflite", "tf2onnx.convert --tflite best.tflite"),
        ("saved/saved_model.pb", "tf2onnx.convert --saved-model"),
        ("renamed.onnx", "is a PyTorch checkpoint"),
    ],
)
def test_another_format_gets_the_command_that_makes_onnx(edgekiln, file, command):
    Path(file).parent.mkdir(exist_ok=True)
    Path(file).write_bytes(pickle.dumps(Marker(), protocol=2))
    assert command in edgekiln("add", Path(file).parts[0], "--device", "onnx", status=1).output
    assert not Path("unpickled").exists()


def test_that_comes_before_the_want_of_pictures(edgekiln):
    assert "yolo export" in edgekiln("add", "best.pt", status=1).output
