"""Picture folders, list files and labels, as people really have them."""

import json
import logging
import os
import zipfile

import numpy as np
import pytest
from PIL import Image

from edgekiln.datasets.class_names import match_classes
from edgekiln.datasets.labels import Truth
from edgekiln.errors import KilnError
from edgekiln.runtime.tasks.pictures import prepare
from edgekiln.runtime.tasks.spec import Spec
from tests.support.datasets import ORANGE, names, picture, select


def test_a_real_folder_gives_its_pictures_by_name_in_the_right_colours(tmp_path):
    folder = tmp_path / "my phötos"
    picture(folder / "b/IMG 1.JPG")
    orange = Image.new("RGB", (40, 20), ORANGE)
    orange.convert("RGBA").save(folder / "alpha.png")
    orange.convert("CMYK").save(folder / "cmyk.jpg")
    orange.convert("P", palette=Image.Palette.ADAPTIVE).save(folder / "palette.png")
    Image.new("L", (40, 20), 77).save(folder / "grey.jpeg")
    Image.fromarray(np.full((20, 40), 77 * 257, np.uint16)).save(folder / "deep.tif")
    exif = Image.Exif()
    exif[0x0112] = 6
    orange.resize((20, 40)).save(folder / "turned.jpg", exif=exif)
    for stray in ("Thumbs.db", "notes.txt", "._alpha.png", ".DS_Store"):
        (folder / stray).write_bytes(b"\0")
    (folder / "b" / "loop").symlink_to(folder)

    dataset = select(tmp_path, folder)
    assert names(dataset) == [
        "alpha.png",
        "b/IMG 1.JPG",
        "cmyk.jpg",
        "deep.tif",
        "grey.jpeg",
        "palette.png",
        "turned.jpg",
    ]
    for sample in dataset.samples:
        assert sample.picture().shape == (20, 40, 3)
        expected = (77, 77, 77) if sample.name in ("deep.tif", "grey.jpeg") else ORANGE
        assert prepare(sample.picture(), Spec(8, 8, 3, (), ()))[4, 4].tolist() == pytest.approx(expected, abs=4), (
            sample.name
        )


def test_a_train_txt_finds_its_pictures_and_their_labels(tmp_path):
    for name in ("b", "a"):
        picture(tmp_path / f"data/obj/{name}.png")
    (tmp_path / "data/obj/a.txt").write_bytes(b"\xef\xbb\xbf1\t0.5 0.5 0.5 0.5 # a star\r\n\r\n")
    (tmp_path / "data/obj/b.txt").write_text("")
    listed = tmp_path / "data/train.txt"
    listed.write_bytes(b"\xef\xbb\xbfdata\\obj\\b.png\r\n# old\r\nobj/a.png \r\n\r\n")
    dataset = select(tmp_path, listed, listed)
    assert names(dataset) == ["a.png", "b.png"]
    assert dataset.truths(["x", "y"]) == [[Truth(1, (10, 5, 20, 10))], []]
    with pytest.raises(KilnError, match="have class 1, but the model's classes are 0 to 0"):
        dataset.truths(["x"])
    listed.write_text("obj/a.png\nobj/c.png\n")
    with pytest.raises(KilnError, match=r"train.txt, line 2: there is no file 'obj/c.png'"):
        select(tmp_path, listed)


def coco_file(path, **picture_fields):
    data = {
        "images": [{"id": 7, "file_name": "a.png", "width": 40, "height": 20, **picture_fields}],
        "categories": [{"id": 90, "name": "potted plant"}, {"id": 4, "name": "motorcycle"}],
        "annotations": [{"image_id": 7, "category_id": 90, "bbox": [1, 2, 3, 4], "iscrowd": 1}],
    }
    path.write_text(json.dumps(data), encoding="utf-8-sig")
    return path


def test_coco_labels_match_an_archives_pictures_and_the_models_classes_by_name(tmp_path):
    picture(tmp_path / "a.png")
    with zipfile.ZipFile(tmp_path / "val.zip", "w") as archive:
        archive.write(tmp_path / "a.png", "val2017/a.png")
        archive.writestr("__MACOSX/val2017/._a.png", b"\0")
    dataset = select(tmp_path, tmp_path / "val.zip", coco_file(tmp_path / "labels.json"))
    assert dataset.truths(["pottedplant", "motorbike"]) == [[Truth(0, (1, 2, 3, 4), crowd=True)]]


def test_classes_match_by_order_only_when_no_name_says_otherwise(caplog):
    assert match_classes(["Buses", "people", "knives", "puppy"], ["Puppies", "knife", "person", "bus"]) == {
        0: 3,
        1: 2,
        2: 1,
        3: 0,
    }
    assert match_classes(["glasses", "glass"], ["glass", "glasses"]) == {0: 1, 1: 0}
    assert not caplog.text
    assert match_classes(["cat", "dog"], ["class 0", "class 1"]) == {0: 0, 1: 1}
    assert "paired by order: 'cat' as 'class 0', 'dog' as 'class 1'." in caplog.text
    assert match_classes(["cat", "dog"], ["dog", "bird"]) == {1: 0}
    with pytest.raises(KilnError, match="no name in common"):
        match_classes(["cat", "dog"], ["class 0"])


@pytest.mark.parametrize(
    ("spoil", "expected"),
    [
        (lambda folder: (folder / "a.png").write_bytes(b"<html>"), r"a.png \(6 bytes\) is not a picture"),
        (lambda folder: (folder / "a.png").rename(folder / "a.mp4"), "has only .mp4, .txt files, and no pictures"),
        (lambda folder: (folder / "a.txt").write_text("0 10 5 20 10"), "a.txt, line 1: found '0 10 5 20 10'"),
        (lambda folder: (folder / "a.txt").write_text("0 0,5 0,5 0,2 0,2"), "such as '2 0.5 0.4 0.2 0.1'"),
        (lambda folder: (folder / "a.txt").write_text("0 0.5 0.5 -0.2 0.2"), "a.txt, line 1: found"),
        (lambda folder: (folder / "a.txt").rename(folder / "a.json"), "photos has no .txt files"),
        (lambda folder: (folder / "a.txt").rename(folder / "b.txt"), "The labels name none of the pictures"),
    ],
)
def test_a_fault_in_a_folder_is_named(tmp_path, spoil, expected):
    picture(tmp_path / "photos/a.png")
    (tmp_path / "photos/a.txt").write_text("0 0.5 0.5 0.2 0.2")
    spoil(tmp_path / "photos")
    with pytest.raises(KilnError, match=expected):
        select(tmp_path, tmp_path / "photos", tmp_path / "photos")


def test_a_fault_in_coco_labels_is_named(tmp_path):
    picture(tmp_path / "photos/a.png")
    labels = coco_file(tmp_path / "labels.json", width=20, height=40)
    with pytest.raises(KilnError, match="drawn before EXIF rotation"):
        select(tmp_path, tmp_path / "photos", labels)
    for text, expected in (
        ('{"images": [', "line 1: this is not JSON .* is cut off"),
        ("// mine\n{}", "Found '// mine"),
        ("[]", "is not in COCO's format"),
    ):
        labels.write_text(text)
        with pytest.raises(KilnError, match=expected):
            select(tmp_path, tmp_path / "photos", labels)


def test_the_gate_never_gets_a_calibration_picture_even_under_another_name(tmp_path, caplog):
    for number in range(10):
        picture(tmp_path / f"photos/{number}.png", shade=number)
    picture(tmp_path / "photos/copy.png", shade=0)
    with caplog.at_level(logging.WARNING):
        calibration = select(tmp_path, tmp_path / "photos", use="calibration", spare_some=True)
        used = tmp_path / ".out-calibration/pictures.zip"
        evaluation = select(tmp_path, tmp_path / "photos", leave_out=used, chosen=True)
    assert names(calibration) == [f"{number}.png" for number in range(9)]
    assert names(evaluation) == ["9.png"]
    for warning in ("Calibration has only 9", "sets overlap: 10 pictures", "gate has only 1 pictures"):
        assert warning in caplog.text
    copies = select(tmp_path, tmp_path / "photos", leave_out=used, chosen=True, skip=10)
    assert copies.altered and "9.png" not in names(copies)
    assert copies.samples[0].picture().shape > calibration.samples[0].picture().shape
    with pytest.raises(KilnError, match="No picture of photos is left"):
        select(tmp_path, tmp_path / "photos", chosen=True, skip=11)


def test_a_name_that_is_not_utf8_keeps_its_labels_and_can_be_written_down(tmp_path):
    picture(tmp_path / os.fsdecode(b"photos/caf\xe9.png"))
    (tmp_path / os.fsdecode(b"photos/caf\xe9.txt")).write_text("0 0.5 0.5 0.5 0.5")
    dataset = select(tmp_path, tmp_path / "photos", tmp_path / "photos")
    assert names(dataset) == ["caf%E9.png"]
    assert dataset.truths(["x"]) == [[Truth(0, (10, 5, 20, 10))]]


@pytest.mark.parametrize(("images", "labels"), [("set", "set"), ("set/images", "set/labels")])
def test_a_picture_never_gets_the_labels_of_its_namesake_in_another_folder(tmp_path, images, labels):
    for shade, camera in enumerate("abc"):
        picture(tmp_path / f"set/images/{camera}/1.png", shade)
        (tmp_path / f"set/labels/{camera}").mkdir(parents=True)
    (tmp_path / "set/labels/a/1.txt").write_text("0 0.5 0.5 0.5 0.5")
    box = (10, 5, 20, 10)
    assert select(tmp_path, tmp_path / images, tmp_path / labels).truths("xy") == [[Truth(0, box)], [], []]
    (tmp_path / "set/labels/c/1.txt").write_text("1 0.5 0.5 0.5 0.5")
    assert select(tmp_path, tmp_path / images, tmp_path / labels).truths("xy") == [[Truth(0, box)], [], [Truth(1, box)]]


def test_labels_that_fit_two_pictures_are_refused_and_an_accent_matches_in_both_forms(tmp_path):
    picture(tmp_path / "photos/one/e\u0301.png")
    labels = coco_file(tmp_path / "labels.json", file_name="\xe9.png")
    assert len(select(tmp_path, tmp_path / "photos", labels).samples[0].truths) == 1
    picture(tmp_path / "photos/two/\xe9.png")
    with pytest.raises(KilnError, match=r"could belong to one/.* or two/"):
        select(tmp_path, tmp_path / "photos", labels)


def test_a_list_finds_labels_in_a_parallel_tree_and_its_names_tell_of_no_user(tmp_path):
    files = {
        "home/alice/voc/JPEGImages/a.png": "home/alice/voc/labels/a.txt",
        "mnt/images/val/b.png": "mnt/labels/val/b.txt",
    }
    for class_id, (image, label) in enumerate(files.items()):
        picture(tmp_path / image)
        (tmp_path / label).parent.mkdir(parents=True)
        (tmp_path / label).write_text(f"{class_id} 0.5 0.5 0.5 0.5")
    listed = tmp_path / "val.txt"
    listed.write_text("\n".join(str(tmp_path / image) for image in files))
    dataset = select(tmp_path, listed, listed)
    assert names(dataset) == ["JPEGImages/a.png", "val/b.png"]
    assert dataset.truths("xy") == [[Truth(0, (10, 5, 20, 10))], [Truth(1, (10, 5, 20, 10))]]


def test_a_project_folder_gives_the_users_pictures_and_not_the_builds(tmp_path):
    for name in ("a.png", "dig/artifacts/b.png", "artifacts/pc/bundle/known.png", ".edgekiln/check_file/picture.png"):
        picture(tmp_path / name)
    assert names(select(tmp_path, tmp_path)) == ["a.png", "dig/artifacts/b.png"]


def test_roboflows_parent_category_is_no_class_and_numbers_may_be_text(tmp_path):
    picture(tmp_path / "photos/a.png")
    categories = [(0, "pets", "none"), ("10", "dog", "pets"), ("2", "cat", "pets")]
    data = {
        "images": [{"id": "7", "file_name": "a.png", "width": "40", "height": 20.0}],
        "categories": [dict(zip(("id", "name", "supercategory"), each, strict=True)) for each in categories],
        "annotations": [{"image_id": 7, "category_id": 10, "bbox": ["1", 2, 3, 4], "iscrowd": "0"}],
    }
    (tmp_path / "labels.json").write_text(json.dumps(data))
    dataset = select(tmp_path, tmp_path / "photos", tmp_path / "labels.json")
    assert dataset.truths(["class 0", "class 1"]) == [[Truth(1, (1, 2, 3, 4), crowd=False)]]

    data["images"].append({"id": 8, "file_name": "a.png"})
    (tmp_path / "labels.json").write_text(json.dumps(data))
    with pytest.raises(KilnError, match=r"lists a\.png twice"):
        select(tmp_path, tmp_path / "photos", tmp_path / "labels.json")

    data["images"][-1] = {"id": data["images"][0]["id"], "file_name": "b.png"}
    (tmp_path / "labels.json").write_text(json.dumps(data))
    with pytest.raises(KilnError, match=r"a\.png.*b\.png"):
        select(tmp_path, tmp_path / "photos", tmp_path / "labels.json")


def test_classes_that_differ_only_in_case_or_share_a_name_stay_apart():
    assert match_classes(["a", "A", "-", "_"], ["A", "a", "_", "-"]) == {0: 1, 1: 0, 2: 3, 3: 2}
    assert match_classes(["bat", "bat", "ball"], ["bat", "bat", "ball"]) == {0: 0, 1: 1, 2: 2}


def test_a_jpeg_counts_under_the_suffix_that_windows_gives_it_and_a_cut_one_is_named(tmp_path):
    file = tmp_path / "photos/a.jfif"
    picture(file)
    assert names(select(tmp_path, file.parent)) == ["a.jfif"]
    file.write_bytes(file.read_bytes()[:-10])
    with pytest.raises(KilnError, match=r"a\.jfif .* is not a picture"):
        select(tmp_path, file.parent)
