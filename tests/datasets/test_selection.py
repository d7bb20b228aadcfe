"""Choosing a part of a set, and choosing across its folders."""

import shutil
from collections import Counter

import pytest

from edgekiln.bundles.reproduction.finder import Finder
from edgekiln.bundles.reproduction.pictures import gather_dataset
from edgekiln.datasets.labels import Truth
from edgekiln.datasets.stratification import across_folders
from edgekiln.errors import KilnError
from edgekiln.plan.project import Project
from edgekiln.records.steps import SelectPictures
from edgekiln.runtime.bundle.checksums import file_digest
from tests.support.datasets import BOX, ROW, names, picture, roboflow_coco, select, voc, voc_object, write


def folders(dataset):
    return Counter(sample.folder for sample in dataset.samples)


def test_calibration_and_the_gate_each_get_every_class(tmp_path):
    files = [
        f"{name}/{number:02}.png" for name, count in {"ant": 20, "bee": 5, "cow": 5}.items() for number in range(count)
    ]
    for shade, file in enumerate(files):
        picture(tmp_path / "set" / file, shade)
    assert folders(select(tmp_path, tmp_path / "set", use="calibration", count=6)) == {"ant": 6}
    few = select(tmp_path, tmp_path / "set", use="calibration", count=6, spread=True)
    assert folders(few) == {"ant": 2, "bee": 2, "cow": 2}
    assert len({sample.folder for sample in few.samples[:3]}) == 3
    select(tmp_path, tmp_path / "set", use="calibration", spare_some=True, spread=True)
    gate = select(tmp_path, tmp_path / "set", leave_out=tmp_path / ".out-calibration/pictures.zip", spread=True)
    assert folders(gate) == {"ant": 4, "bee": 1, "cow": 1}
    assert folders(select(tmp_path, tmp_path / "set/bee", spread=True)) == {None: 5}


def test_of_many_classes_the_first_few_come_from_all_over():
    chosen = across_folders(f"{number:03}/{name}.png" for number in range(1000) for name in "ab")[:100]
    assert len({name[:3] for name in chosen}) == 100
    assert {name[0] for name in chosen} == set("0123456789")


def test_a_part_of_an_archive_gets_only_its_own_labels(tmp_path):
    for shade, file in enumerate(["train/images/1", "valid/images/1", "valid/images/2", "valid/images2/3"]):
        picture(tmp_path / f"set/{file}.png", shade)
    write(tmp_path / "set/train/labels/1.txt", f"0 {ROW}")
    write(tmp_path / "set/valid/labels/2.txt", f"1 {ROW}")
    archive = tmp_path / shutil.make_archive(tmp_path / "set", "zip", tmp_path / "set")
    dataset = select(tmp_path, archive, archive, folder=["valid/images"], labels_folder=["valid/labels"])
    assert names(dataset) == ["valid/images/1.png", "valid/images/2.png"]
    assert dataset.truths("xy") == [[], [Truth(1, BOX)]]
    with pytest.raises(KilnError, match=r"set\.zip has no folder or list 'val/images'. Did you mean 'valid/images'"):
        select(tmp_path, archive, folder=["val/images"])


def test_a_listed_picture_never_gets_the_labels_of_an_unlisted_namesake(tmp_path):
    for shade, file in enumerate(["a/1", "b/1", "b/2"]):
        picture(tmp_path / f"set/images/{file}.png", shade)
    for file in ("b/1", "b/2"):
        write(tmp_path / f"set/labels/{file}.txt", f"0 {ROW}")
    write(tmp_path / "set/val.txt", "./images/a/1.png\n./images/b/2.png\n")
    dataset = select(tmp_path, tmp_path / "set", tmp_path / "set/labels", folder=["val.txt"])
    assert dataset.truths("x") == [[], [Truth(0, BOX)]]


def test_a_list_from_another_machine_is_matched_by_the_ends_of_its_paths(tmp_path):
    for name in "abc":
        picture(tmp_path / f"set/images/{name}.png")
    listed = tmp_path / "set/val.txt"
    write(listed, "/content/set/images/a.png\nC:\\work\\images\\b.png\ndata/images/c.png\n")
    assert names(select(tmp_path, listed)) == ["a.png", "b.png", "c.png"]
    for other in ("/content/train/images/a.png", "/content/other/val.txt"):
        write(listed, other)
        with pytest.raises(KilnError, match="line 1: there is no file"):
            select(tmp_path, listed)


@pytest.mark.parametrize("packed", [True, False])
@pytest.mark.parametrize("kind", ["txt", "coco", "xml"])
def test_a_spread_split_is_gathered_again_with_its_labels(tmp_path, monkeypatch, kind, packed):
    monkeypatch.setenv("EDGEKILN_CACHE", str(tmp_path / "cache"))
    source = tmp_path / "given/set"
    for shade, file in enumerate(f"{folder}/{name}" for folder in ("train", "valid/a", "valid/b") for name in "123"):
        picture(source / f"{file}.png", shade)
        name, text = {
            "txt": (f"{file}.txt", f"{shade % 2} {ROW} 0.1 0.1"),
            "xml": (f"{file}.xml", voc(voc_object(f"kind {shade}"))),
            "coco": (f"{file[:-1]}_annotations.coco.json", roboflow_coco(["x"], {f"{n}.png": "x" for n in "123"})),
        }[kind]
        write(source / name, text)
    if packed:
        archive = shutil.make_archive(source, "zip", source)
        shutil.rmtree(source)
        source = tmp_path / archive
    keys = {"labels_folder": ["valid"]} | ({"names": ["x", "y"], "keypoints": True} if kind == "txt" else {})
    original = select(tmp_path, source, source, count=4, skip=1, spread=True, folder=["valid"], **keys)
    digest = file_digest(tmp_path / ".out-evaluation/pictures.zip")
    record = {
        "settings": {"use": "evaluation", "spread": True, **keys},
        "inputs": dict.fromkeys(("images", "labels"), file_digest(source) if packed else None),
        "outputs": {"pictures.zip": digest},
        "facts": {"pictures": {sample.name: sample.sha256 for sample in original.samples}},
    }
    recorded = {key: {"path": "renamed"} for key in ("images", "labels")}
    found = gather_dataset(record, recorded, Finder([tmp_path / "given"], tmp_path / "scratch"), tmp_path / "out")
    assert found == {"images": {"path": str(tmp_path / "out")}, "labels": {"path": str(source)}, **keys}
    select(tmp_path, tmp_path / "out", source, count=4, spread=True, **keys)
    assert file_digest(tmp_path / ".out-evaluation/pictures.zip") == digest


def plan(model, dataset=(), evaluation=()):
    target = {"model": "m", "device": "onnx", "precision": "int8", "calibration": "d", "evaluation": dict(evaluation)}
    datasets = {"d": {"images": "set", "labels": "set", **dict(dataset)}}
    return Project([], {"models": {"m": model}, "datasets": datasets, "targets": {"t": target}})


def selections(project):
    return [job.spec for job in project.goals["t"].archive.job.chain if isinstance(job.spec, SelectPictures)]


def test_a_darknet_models_pictures_still_go_by_name():
    steps = selections(plan({"cfg": "a", "weights": "b"}, {"folder": "valid\\images/"}))
    assert [(step.spread, step.folder) for step in steps] == [(False, ["valid/images"])] * 2


@pytest.mark.parametrize(
    ("keys", "expected"),
    [
        ({"folder": "../other"}, "expected a path inside the folder or archive"),
        ({"labels_folder": ["a", "/b"]}, r"labels_folder\[1\] .*: found '/b'"),
        ({"labels": None, "names": ["cat"]}, "`names` says how to read `labels`"),
    ],
)
def test_a_data_sets_keys_are_checked(keys, expected):
    with pytest.raises(KilnError, match=expected):
        plan({"cfg": "a", "weights": "b"}, keys)
