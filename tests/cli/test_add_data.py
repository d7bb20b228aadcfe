"""`add --data` and `add --pictures`, on data sets as they are exported."""

import itertools
import json
import shutil
from pathlib import Path

import pytest

from edgekiln.datasets.shapes import LABELS
from tests.support.datasets import BOX, ROW, picture, roboflow_coco, voc, voc_object, write
from tests.support.http_server import serving
from tests.support.new_project import MODEL, config, selected

ADD = ["add", *MODEL, "--device", "onnx", "--precision", "int8", "--target", "t"]
NAMED = [*ADD, "--names", "shapes.names"]
NAMES = f"names: [{', '.join(LABELS)}]\n"
ROBOFLOW = (
    f"train: ../train/images\nval: ../valid/images\ntest: ../test/images\nnc: 5\n{NAMES}roboflow: {{version: 1}}\n"
)
TRAIN, VALID = 0, 3  # the class of each split's objects
_shades = itertools.count()


def split(images, labels, class_id, kind="txt", stems="12"):
    """Every split's pictures have the same names, so that labels from the wrong split would show."""
    for stem in stems:
        picture(Path("set", images, f"{stem}.png"), next(_shades) % 200)
        if kind == "coco":
            text = roboflow_coco(list(LABELS), {f"{each}.png": LABELS[class_id] for each in stems})
            write(Path("set", labels, "_annotations.coco.json"), text)
        else:
            text = f"{class_id} {ROW}" if kind == "txt" else voc(voc_object(LABELS[class_id]))
            write(Path("set", labels, f"{stem}.{kind}"), text)


def ultralytics(text):
    split("images/train", "labels/train", TRAIN)
    split("images/val", "labels/val", VALID)
    write(Path("set/data.yaml"), text)


def roboflow(kind="txt", text=ROBOFLOW):
    for name, class_id in (("train", TRAIN), ("valid", VALID)):
        split(*([f"{name}/images", f"{name}/labels"] if kind == "txt" else [name, name]), class_id, kind)
    write(Path("set/README.roboflow.txt"), "Exported today")
    if kind == "txt" and text:
        write(Path("set/data.yaml"), text)


def lists():
    ultralytics("train: train.txt\nval: [val.txt]\n")
    write(Path("set/train.txt"), "./images/train/1.png\n./images/train/2.png\n")
    write(Path("set/val.txt"), "/content/set/images/val/1.png\n/content/set/images/val/2.png\n")


def several():
    split("images/day", "labels/day", VALID, stems="1")
    split("more/images", "more/labels", VALID, stems="1")
    write(Path("set/more.txt"), "more/images/1.png")
    ultralytics("train: [images/train]\nval:\n  - images/day\n  - more.txt\n")


def voc_devkit():
    split("VOC/JPEGImages", "VOC/Annotations", TRAIN, "xml", "12")
    split("VOC/JPEGImages", "VOC/Annotations", VALID, "xml", "34")
    write(Path("set/VOC/ImageSets/Main/train.txt"), "1\n2\n")
    write(Path("set/VOC/ImageSets/Main/val.txt"), "3\n4\n")


def gate_classes():
    truths = selected("evaluation").truths(LABELS)
    assert {truth.box for each in truths for truth in each} == {BOX}
    return [[truth.class_id for truth in each] for each in truths]


LAYOUTS = {
    "ultralytics": lambda: ultralytics(
        "path: ../datasets/set\ntrain: images/train\nval: images/val\ntest:\nnames:\n"
        + "".join(f"  {index}: {name}\n" for index, name in reversed(list(enumerate(LABELS))))
    ),
    "colab": lambda: ultralytics(f"train: /content/x/images/train\nvalid: 'C:\\x\\images\\val'\n{NAMES}"),
    "colab-path": lambda: ultralytics(f"path: /content/drive/x\ntrain: images/train/\ntest: ./images/val\n{NAMES}"),
    "no-yaml": lambda: (ultralytics(""), Path("set/data.yaml").rename("set/args.yaml")),
    "roboflow": roboflow,
    "roboflow-edited": lambda: roboflow(text="train: ../train/images\nval: ../valid/images\n"),
    "roboflow-no-yaml": lambda: roboflow(text=""),
    "roboflow-coco": lambda: roboflow("coco"),
    "roboflow-voc": lambda: roboflow("xml"),
    "lists": lists,
    "several": several,
    "voc": voc_devkit,
}


@pytest.mark.parametrize("given", ["set", "set.zip"])
@pytest.mark.parametrize("layout", LAYOUTS)
def test_train_calibrates_and_valid_judges(edgekiln, layout, given):
    LAYOUTS[layout]()
    if given == "set.zip":
        shutil.make_archive("set", "zip", ".", "set")
        shutil.rmtree("set")
    edgekiln(*NAMED, "--data", given)
    target = config()["targets"]["t"]
    assert (target["calibration"], target["evaluation"]) == ({"dataset": "shapes_train"}, {"dataset": "shapes_valid"})
    assert gate_classes() == [[VALID], [VALID]]
    train, valid = ({sample.sha256 for sample in selected(use).samples} for use in ("calibration", "evaluation"))
    assert len(train) == 2 and not train & valid


def test_a_roboflow_export_is_not_confused_with_one_in_the_folder_above(edgekiln):
    roboflow()
    split("../valid/images", "../valid/labels", 1)
    findings = json.loads(edgekiln(*NAMED, "--data", "set/data.yaml", "--json").output)["findings"]
    assert config()["datasets"] == {
        "shapes_train": {"images": "set/train/images"},
        "shapes_valid": {"images": "set/valid/images", "labels": "set/valid/labels"},
    }
    assert findings["valid"] == "2 in set/valid/images, for the accuracy gate"
    assert findings["classes"] == "Those of set/data.yaml match the model's."


def test_path_may_lead_away_from_the_file(edgekiln):
    ultralytics("")
    write(Path("cfg/mine.yml"), "path: ../set\ntrain: images/train\nval: images/val\nkpt_shape: [1, 2]\n")
    write(Path("set/labels/val/1.txt"), f"{VALID} {ROW} 0.1 0.1")
    edgekiln(*ADD, "--data", "cfg/mine.yml")
    assert gate_classes() == [[VALID], [VALID]]


def test_a_zip_comes_from_a_url_once(edgekiln):
    roboflow()
    content = Path(shutil.make_archive("export", "zip", "set")).read_bytes()
    with serving() as server:
        url = server.add("/ds/abc", content)
        edgekiln(*NAMED, "--data", url)
        assert len(server.requests) == 1
        page = server.add("/data.yaml", ROBOFLOW.encode())
        assert "must lead to a zip" in edgekiln(*NAMED, "--data", page, status=1).output
    valid = config()["datasets"]["shapes_valid"]
    assert (valid["images"]["url"], valid["folder"], valid["labels_folder"]) == (url, "valid/images", "valid/labels")
    assert valid["labels"] == valid["images"] and "sha256" in valid["images"]


@pytest.mark.parametrize("text", ["train: train/images\nval: ./train/images/\n", ROBOFLOW])
def test_with_no_validation_split_of_its_own_there_is_one_set(edgekiln, text):
    roboflow(text=text)
    shutil.rmtree("set/valid")
    assert "no validation split of its own" in edgekiln(*NAMED, "--data", "set").output
    assert config()["datasets"] == {"shapes_train": {"images": "set/train/images", "labels": "set/train/labels"}}
    assert "evaluation" not in config()["targets"]["t"]


def test_a_numbered_model_takes_the_sets_names_and_keeps_them_for_its_next_target(edgekiln):
    roboflow(text=ROBOFLOW.replace("circle, square", "'no', 007"))
    assert "already holds others" in edgekiln(*ADD, "--data", "set", status=1).output
    assert Path("shapes.names").read_text().split() == list(LABELS)
    edgekiln(*ADD, "--data", "set", "--name", "m")
    assert config()["models"]["m"]["names"] == "m.names"
    assert Path("m.names").read_text().split() == ["no", "007", *LABELS[2:]]
    edgekiln("add", *MODEL, "--name", "m", "--device", "rtx")
    edgekiln("add", *MODEL, "--name", "m", "--device", "onnx", "--data", "set")
    assert config()["targets"]["onnx_m"] == {"model": "m", "device": "onnx", "evaluation": {"dataset": "m_valid"}}


def test_a_refusal_writes_no_names_file_and_a_model_that_is_there_stays_as_it_is(edgekiln):
    roboflow()
    edgekiln("add", *MODEL, "--name", "m", "--device", "onnx", "--target", "t")
    assert "a different targets.t" in edgekiln(*ADD, "--data", "set", "--name", "other", status=1).output
    edgekiln("add", *MODEL, "--name", "m", "--device", "rtx", "--data", "set")
    assert [file.name for file in Path().glob("*.names")] == ["shapes.names"]


def test_classes_in_another_order_are_paired_by_name_only_on_request(edgekiln):
    roboflow(text=ROBOFLOW.replace("star, heart", "Heart, stars"))
    said = edgekiln(*NAMED, "--data", "set", status=1).output
    assert "in another order:\n  class 3 is 'Heart' there, and 'star' in the model\n" in said
    edgekiln(*NAMED, "--data", "set", "--match-names")
    assert gate_classes() == [[LABELS.index("heart")]] * 2


SPLITS = "train: images/train\nval: images/val\n"


@pytest.mark.parametrize(
    ("text", "said"),
    [
        (SPLITS + "names: [circle, square]", "has 2 classes (circle, square), but the model has 5"),
        (SPLITS + "nc: 80", "has 80 classes"),
        (SPLITS + NAMES.replace("star", "moon"), "other class names:\n  class 3 is 'moon' there"),
        (SPLITS + NAMES + "nc: 4", "line 4: `nc` is 4, but `names` has 5"),
        (SPLITS + "nc: many", "must be the number of classes"),
        (SPLITS + "names: {1: a, 2: b}", "has the id '2'"),
        (SPLITS + "names: obj.names", "must be a list such as"),
        (SPLITS + "val: images/train", "line 3: `val`: this key is written twice"),
        (SPLITS + "path: [a]", "`path` must be one folder"),
        ("train: images/train\nval: images/vla", "line 2: `val` is 'images/vla', but there is no set/images/vla"),
        ("train: /content/train/images\nval: /content/valid/images", "line 1: `train` is '/content/train/images'"),
        ("train: gone\ndownload: touch ran", "never runs `download`"),
        ("train: {a: b}", "must be a folder or a .txt list"),
        ("train: images/train/1.png", "is the file 'images/train/1.png'"),
        ("train: labels/train", "has only .txt files, and no pictures"),
        ("nc: 5\nbackbone: []", "has no `train:` or `val:`"),
        ("train: [a", "this is not valid YAML"),
        ("- a", "must hold keys such as `train:`"),
    ],
)
def test_a_faulty_data_yaml_is_refused_and_nothing_is_written(edgekiln, text, said):
    ultralytics(text)
    before = Path("config.yaml").read_bytes(), set(Path().iterdir())
    assert said in edgekiln(*NAMED, "--data", "set/data.yaml", status=1).output
    assert (Path("config.yaml").read_bytes(), set(Path().iterdir())) == before


def test_labels_that_name_a_class_that_the_model_lacks_are_refused(edgekiln):
    roboflow("xml")
    write(Path("set/valid/2.xml"), voc(voc_object("moon")))
    assert "classes that the model lacks: 'moon'" in edgekiln(*NAMED, "--data", "set", status=1).output
    edgekiln(*NAMED, "--data", "set", "--match-names")
    assert gate_classes() == [[VALID], []]


@pytest.mark.parametrize(
    ("images", "labels", "kind", "written"),
    [
        ("valid/images", "valid/labels", "txt", "valid/labels"),
        ("images/val", "labels/val", "txt", "labels/val"),
        ("shots", "labels", "txt", "labels"),
        ("valid", "valid", "coco", "valid/_annotations.coco.json"),
        ("valid/images", "valid", "coco", "valid/_annotations.coco.json"),
        ("JPEGImages", "Annotations", "xml", "Annotations"),
        ("shots", "shots", "xml", "shots"),
    ],
)
def test_pictures_finds_their_labels(edgekiln, images, labels, kind, written):
    split(images, labels, VALID, kind)
    assert "the gate measures AP50" in edgekiln(*NAMED, "--pictures", f"set/{images}").output
    assert config()["datasets"] == {"shapes_pictures": {"images": f"set/{images}", "labels": f"set/{written}"}}
    assert gate_classes() == [[VALID], [VALID]]


@pytest.mark.parametrize("kind", ["txt", "coco", "xml"])
def test_pictures_takes_a_whole_export_as_one_set(edgekiln, kind):
    roboflow(kind)
    shutil.make_archive("set", "zip", "set")
    edgekiln(*NAMED, "--pictures", "set.zip")
    assert gate_classes() == [[TRAIN], [TRAIN], [VALID], [VALID]]


def test_a_few_labels_count_in_a_parallel_tree_but_not_in_any_folder_nearby(edgekiln):
    split("images", "labels", VALID, stems="123")
    shutil.copytree("set/images", "set/shots")
    for stem in "23":
        Path(f"set/labels/{stem}.txt").unlink()
    edgekiln(*NAMED, "--pictures", "set/images")
    assert gate_classes() == [[VALID], [], []]
    edgekiln("add", *MODEL, "--device", "onnx", "--name", "other", "--pictures", "set/shots")
    assert config()["datasets"]["other_pictures"] == {"images": "set/shots"}
