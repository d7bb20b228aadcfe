"""Polygon, OBB and pose rows, Pascal VOC XML, and Roboflow's COCO files."""

import json

import pytest

from edgekiln.datasets.labels import Truth
from edgekiln.datasets.voc_labels import MAX_XML_BYTES
from edgekiln.errors import KilnError
from tests.support.datasets import BOX, ROW, names, picture, roboflow_coco, select, voc, voc_object, write


@pytest.fixture
def labelled(tmp_path):
    """Selects a folder of one picture, with a label file of this name and text."""
    picture(tmp_path / "photos/a.png")

    def run(name, text, **options):
        (tmp_path / "photos" / name).write_bytes(text if isinstance(text, bytes) else text.encode())
        return select(tmp_path, tmp_path / "photos", tmp_path / "photos", **options)

    return run


@pytest.mark.parametrize(
    ("row", "keypoints", "box"),
    [
        ("0.25 0.25 0.75 0.5 0.5 0.75", None, BOX),
        ("0.5 0.25 0.75 0.5 0.5 0.75 0.25 0.5", None, BOX),
        ("0.5 0.5 0.75 0.25 0.5 0.25 0 0.5 0.5 1", None, (0, 5, 30, 15)),
        (f"{ROW} 0.4 0.4 1", None, BOX),
        (f"{ROW} 0.4 0.4 2.000000 0 0 0", None, BOX),
        (f"{ROW} 0 0 0 0 0 0", None, BOX),
        (f"{ROW} 0.4 0.4 0.6 0.6", True, BOX),
        (f"{ROW} 0.4 0.4 0.6 0.6", None, (16, 8, 8, 4)),
    ],
    ids=["triangle", "obb", "polygon-on-the-edge", "pose", "even-pose", "unseen-pose", "flat-pose", "untold-flat-pose"],
)
def test_a_long_row_gives_its_box(labelled, row, keypoints, box):
    ((truth,),) = labelled("a.txt", f"1 {row}\n", keypoints=keypoints).truths("xy")
    assert (truth.class_id, truth.box) == (1, pytest.approx(box))


@pytest.mark.parametrize("row", [f"{ROW} 0.93", f"{ROW} 0.1 0.2 0.3", "10 5 30 5 20 15", "0.1 0.1 0.5 nan 0.3 0.3", ""])
def test_a_row_that_is_no_box_and_no_polygon_is_refused(labelled, row):
    with pytest.raises(KilnError, match=r"photos/a\.txt, line 2: found"):
        labelled("a.txt", f"0 {ROW}\n0 {row}\n")


def test_a_sets_own_names_pair_its_ids_with_the_models_classes(labelled):
    assert labelled("a.txt", f"0 {ROW}", names=["dog", "cat"]).truths(["cat", "dog"]) == [[Truth(1, BOX)]]
    with pytest.raises(KilnError, match="line 1: found class 2, but the data set's `names`"):
        labelled("a.txt", f"2 {ROW}", names=["dog", "cat"])


def test_voc_gives_each_objects_own_box_and_a_difficult_one_is_a_crowd(labelled):
    hand = voc_object("hand", (1, 1, 2, 2)).replace("object", "part")
    text = voc(voc_object("person", more=hand), voc_object(" café\n", (0, 1, 4.5, 3), "<difficult>1</difficult>"))
    declared = '<?xml version="1.0" encoding="ISO-8859-1"?>' + text
    for data in (f"\n{text}".encode(), text.encode("utf-8-sig"), text.encode("utf-16"), declared.encode("latin-1")):
        dataset = labelled("a.xml", data)
        assert dataset.categories == ["café", "person"]
        assert dataset.truths(["person", "café"]) == [[Truth(0, BOX), Truth(1, (0, 0, 4.5, 3), crowd=True)]]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (voc(voc_object("cat"))[:-5], r"a\.xml cannot be read as XML .*line 1"),
        ('<!DOCTYPE a [<!ENTITY b "cat">]>' + voc(voc_object("&b;")), "has a <!DOCTYPE>"),
        (voc(" " * MAX_XML_BYTES), "and the limit is 4,194,304"),
        ("<annotations><image/></annotations>", "opens with <annotations>"),
        (voc(voc_object("cat"), voc_object("")), "object 2 has no <name>"),
        (voc(voc_object("cat", (1, "1,5", 3, 4))), "object 1: found '1,5' in <bndbox><ymin>"),
        (voc(voc_object("cat", (1, 2, "inf", 4))), "found 'inf' in <bndbox><xmax>"),
        (voc("<object><name>cat</name></object>"), "found nothing in <bndbox><xmin>"),
        (voc(voc_object("cat", (9, 2, 3, 4))), r"from \(9, 2\) back to \(3, 4\)"),
        (voc(voc_object("cat", more="<difficult>very</difficult>")), "found 'very' in <difficult>"),
        (voc(size=(20, 40)), "drawn before EXIF rotation"),
    ],
    ids=lambda value: value[:20],
)
def test_a_fault_in_voc_xml_is_named(labelled, text, expected):
    with pytest.raises(KilnError, match=expected):
        labelled("a.xml", text)


def test_a_picture_with_no_xml_is_left_out_and_one_with_no_object_is_kept(labelled, tmp_path):
    for shade, name in enumerate("bc", 1):
        picture(tmp_path / f"photos/{name}.png", shade)
    write(tmp_path / "photos/c.xml", voc())
    write(tmp_path / "photos/project.xml", "<unrelated")
    dataset = labelled("a.xml", voc(voc_object("cat")))
    assert (names(dataset), dataset.truths(["cat"])) == (["a.png", "c.png"], [[Truth(0, BOX)], []])


def test_txt_comes_before_coco_and_coco_before_xml_and_a_readme_is_no_label(labelled, tmp_path):
    write(tmp_path / "photos/README.roboflow.txt", "Exported today")
    classes = ["by xml", "by coco", "by txt"]
    files = {
        "a.xml": voc(voc_object("by xml")),
        "_annotations.coco.json": roboflow_coco(["by coco"], {"a.png": "by coco"}),
        "a.txt": f"2 {ROW}",
    }
    assert [labelled(name, text).truths(classes) for name, text in files.items()] == [
        [[Truth(class_id, BOX)]] for class_id in range(3)
    ]


def test_each_folders_coco_file_speaks_of_its_own_pictures_and_class_ids(tmp_path):
    for shade, (split, classes) in enumerate({"train": ["cat", "dog"], "valid": ["dog", "cat"]}.items()):
        picture(tmp_path / f"set/{split}/1.png", shade)
        write(tmp_path / f"set/{split}/_annotations.coco.json", roboflow_coco(classes, {"1.png": classes[0]}))
    dataset = select(tmp_path, tmp_path / "set", tmp_path / "set")
    assert dataset.truths(["cat", "dog"]) == [[Truth(0, BOX)], [Truth(1, BOX)]]
    with pytest.raises(KilnError, match="holds COCO JSON, which names its own classes"):
        select(tmp_path, tmp_path / "set", tmp_path / "set", names=["cat", "dog"])


@pytest.mark.parametrize(
    ("section", "entry", "said"),
    [
        ("images", {"id": "0", "file_name": "b.png"}, "the id 0 to two images, a.png and b.png"),
        ("categories", {"id": 1, "name": "dog"}, "the id 1 to two categories, cat and dog"),
    ],
)
def test_one_coco_id_for_two_things_is_refused_but_a_repeated_entry_is_not(labelled, section, entry, said):
    data = json.loads(roboflow_coco(["cat"], {"a.png": "cat"}))
    data["images"] *= 2
    assert labelled("result.json", json.dumps(data)).truths(["cat"]) == [[Truth(0, BOX)]]
    data[section].append(entry)
    with pytest.raises(KilnError, match=said):
        labelled("result.json", json.dumps(data))
