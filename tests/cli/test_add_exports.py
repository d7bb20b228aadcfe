"""The exports of CVAT, Label Studio, labelImg and Roboflow, from any level, and their files in the wrong place."""

import json
import shutil
from pathlib import Path

import pytest

from edgekiln.datasets.shapes import LABELS
from tests.support.datasets import BOX, ROW, picture, voc, voc_object, write
from tests.support.new_project import MODEL, config, selected

ADD = ["add", *MODEL, "--device", "onnx", "--target", "t"]
NAMED = [*ADD, "--names", "shapes.names"]
CLASS = 3
LINES = "\n".join(LABELS)
OBJ_DATA = "classes = 5\ntrain = data/train.txt\nnames = data/obj.names\nbackup = backup/\n"


def coco(prefix="", class_id=CLASS):
    return json.dumps(
        {
            "images": [{"id": index, "file_name": f"{prefix}{stem}.png"} for index, stem in enumerate("ab")],
            "categories": [{"id": index, "name": name} for index, name in enumerate(LABELS)],
            "annotations": [{"image_id": index, "category_id": class_id, "bbox": BOX} for index in range(2)],
        }
    )


def listing(folder):
    return f"{folder}/a.png\n{folder}/b.png\n"


# A name with {} stands for one file a picture.
TXT, XML = f"{CLASS} {ROW}\n", voc(voc_object(LABELS[CLASS]))
EXPORTS = {
    "cvat-yolo": {
        "obj_train_data/{}.png": None,
        "obj_train_data/{}.txt": TXT,
        "train.txt": listing("data/obj_train_data"),
        "obj.names": LINES,
        "obj.data": OBJ_DATA,
    },
    "cvat-ultralytics": {
        "images/Train/{}.png": None,
        "labels/Train/{}.txt": TXT,
        "Train.txt": listing("data/images/Train"),
        "data.yaml": f"Train: Train.txt\npath: .\nnames: {list(LABELS)}",
    },
    "cvat-coco": {"images/default/{}.png": None, "annotations/instances_default.json": coco()},
    "cvat-voc": {
        "JPEGImages/{}.png": None,
        "SegmentationClass/{}.png": None,
        "Annotations/{}.xml": XML,
        "ImageSets/Main/default.txt": "a\nb\n",
        "labelmap.txt": "# label:color_rgb:parts:actions\n",
    },
    "label-studio-yolo": {"images/{}.png": None, "labels/{}.txt": TXT, "classes.txt": LINES, "notes.json": "{}"},
    "label-studio-coco": {"images/{}.png": None, "result.json": coco("images\\1/")},
    "label-studio-voc": {"images/{}.png": None, "Annotations/{}.xml": XML},
    "labelimg": {"shots/{}.png": None, "shots/{}.txt": TXT, "shots/classes.txt": LINES},
    "roboflow-darknet": {"train/{}.png": None, "train/{}.txt": TXT, "train/_darknet.labels": LINES, "README.txt": "-"},
}


def save(files):
    for name, text in files.items():
        for shade, stem in enumerate("ab"):
            file = Path("download/export", name.format(stem))
            picture(file, shade) if text is None else write(file, text)


def assert_labelled():
    assert selected("evaluation").truths(LABELS) == [[(CLASS, BOX, False)]] * 2


@pytest.mark.parametrize("export", EXPORTS)
def test_an_export_is_read_from_any_level(edgekiln, export):
    save(EXPORTS[export])
    shutil.make_archive("export", "zip", "download")
    inner, empty = Path("download/export", next(iter(EXPORTS[export]))).parent, Path("config.yaml").read_bytes()
    levels = [("--data", "export.zip"), ("--data", "download/export"), ("--data", inner)]
    for given in (*levels, ("--pictures", "download"), ("--pictures", inner)):
        Path("config.yaml").write_bytes(empty)
        assert "measures AP50" in edgekiln(*NAMED, *given).output, given
        assert_labelled()
    Path("config.yaml").write_bytes(empty)
    edgekiln(*NAMED, "--pictures", inner, "--labels", "download")
    assert_labelled()


@pytest.mark.parametrize("given", ["--pictures train.txt", "--data obj.data"])
def test_cvats_paths_start_with_a_folder_that_is_not_there(edgekiln, given):
    save(EXPORTS["cvat-yolo"])
    edgekiln(*NAMED, *given.replace(" ", " download/export/").split())
    assert_labelled()


@pytest.mark.parametrize("given", ["download/export", "export.zip"])
def test_each_split_gets_its_own_coco_file(edgekiln, given):
    files = {"train2017/{}.png": None, "val2017/{}.png": None, "annotations/instances_val2017.json": coco()}
    others = ("instances_train2017", "person_keypoints_val2017")
    save(files | {f"annotations/{name}.json": coco(class_id=0) for name in others})
    shutil.make_archive("export", "zip", "download/export")
    edgekiln(*NAMED, "--data", given)
    assert_labelled()


@pytest.mark.parametrize("export", ["cvat-yolo", "label-studio-yolo", "labelimg", "roboflow-darknet"])
def test_an_exports_list_of_classes_is_checked(edgekiln, caplog, export):
    save({name: "\n".join(LABELS[::-1]) if text == LINES else text for name, text in EXPORTS[export].items()})
    assert "in another order" in edgekiln(*NAMED, "--data", "download", status=1).output
    edgekiln(*NAMED, "--pictures", "download")
    assert "in another order" in caplog.text


@pytest.mark.parametrize(
    ("file", "text", "said"),
    [
        ("annotations.xml", "<?xml version='1.0'?>\n<annotations><image/></annotations>", "CVAT's own XML"),
        ("project-1.json", '[{"annotations": [{"completed_by": 1}]}]', "Label Studio's own JSON"),
        ("_annotations.createml.json", '[{"annotations": [{"coordinates": {}}]}]', "CreateML"),
        ("_annotations.csv", "filename,width,height,class,xmin,ymin,xmax,ymax\n", "a table of boxes"),
        ("_annotations.txt", "a.png 1,2,3,4,0\n", "a table of boxes"),
    ],
)
def test_labels_in_a_format_that_is_not_read_are_named(edgekiln, caplog, file, text, said):
    save({"images/{}.png": None, file: text})
    for labels in ("download/export", f"download/export/{file}"):
        refusal = edgekiln(*ADD, "--pictures", "download", "--labels", labels, status=1).output
        assert said in refusal and "Export the labels as YOLO" in refusal
    edgekiln(*ADD, "--data", "download")
    assert said in caplog.text


@pytest.mark.parametrize(
    ("export", "file", "written"),
    [("cvat-yolo", "obj.data", "download/export/obj.names"), ("cvat-ultralytics", "data.yaml", "m.names")],
)
def test_names_are_followed_from_a_data_file(edgekiln, export, file, written):
    save(EXPORTS[export])
    edgekiln(*ADD, "--name", "m", "--names", f"download/export/{file}")
    assert config()["models"]["m"]["names"] == written
    assert tuple(Path(written).read_text().split()) == LABELS


@pytest.mark.parametrize(
    ("option", "file", "said"),
    [
        ("--pictures", "obj.data", "obj.data is a Darknet .data file, and not a folder"),
        ("--pictures", "obj_train_data/a.png", "is one picture"),
        ("--pictures", "obj_train_data/a.txt", "is the YOLO labels of one picture"),
        ("--labels", "obj.data", "Give it to `edgekiln add` after --data"),
        ("--labels", "obj.names", "holds class names"),
        ("--labels", "obj_train_data/a.txt", "Name its folder"),
    ],
)
def test_a_file_in_the_wrong_place_is_called_what_it_is(edgekiln, option, file, said):
    save(EXPORTS["cvat-yolo"])
    pictures = ["--pictures", "download"] * (option == "--labels")
    assert said in edgekiln(*ADD, *pictures, option, f"download/export/{file}", status=1).output
