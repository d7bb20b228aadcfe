"""A group goes on past a failed target, says how each fared, and publishes the good ones."""

import json

import pytest

from tests.support.projects import int8
from tests.support.s3 import s3_server


def rows(project):
    summary = json.loads(project.artifact("nightly/summary.json").read_text())
    return {row["name"]: row for row in summary["targets"]}


@pytest.mark.slow
def test_three_nights(make):
    pc = {"device": "onnx", "evaluation": "photos"}
    project = make({"pc": pc, "board": int8(), "odd": {"device": "onnx", "model": "odd"}}, tools=False)
    project.config["models"]["odd"] = {"cfg": "shapes.cfg", "weights": "shapes.names"}
    project.config |= {"groups": {"nightly": ["board", "odd", "pc"]}, "publish": "store"}

    run = project.fail("nightly")
    assert "vai_c_tensorflow was not found" in run.ending
    first = rows(project)
    assert {name: row["state"] for name, row in first.items()} == {
        "board": "failed",
        "odd": "failed",
        "pc": "published",
    }
    assert "shapes.names" in first["odd"]["failure"]
    assert "vai_c_tensorflow" in project.artifact("nightly/index.html").read_text()
    published = project.folder / "store/pc" / first["pc"]["version"] / "pc.tar.gz"
    original = published.read_bytes()
    assert original == project.artifact("pc/pc.tar.gz").read_bytes()

    project.config["groups"]["nightly"] = ["pc"]
    assert "Nothing to be done" in project.build("nightly").output
    assert [(row["state"], row["change"]["ap50"]) for row in rows(project).values()] == [("unchanged", 0)]

    project.config["models"]["shapes"]["size"] = [64, 64]
    project.build("nightly")
    third = rows(project)["pc"]
    assert (third["state"], third["previous_version"]) == ("published", first["pc"]["version"])
    assert third["change"]["ap"] == pytest.approx(third["accuracy"]["ap"] - first["pc"]["accuracy"]["ap"])
    assert third["change"]["ap"] < -5
    assert json.loads((project.folder / "store/pc/latest.json").read_text())["version"] == third["version"]
    assert published.read_bytes() == original


@pytest.mark.slow
def test_publishing_to_s3_and_a_bucket_that_is_not_there(make, tmp_path):
    project = make({"pc": {"device": "onnx"}})
    project.config |= {"groups": {"nightly": ["pc"]}, "publish": "s3://builds/edge"}
    with s3_server(tmp_path) as environment:
        project.build("nightly", **environment)
        assert rows(project)["pc"]["state"] == "published"
        project.build("nightly", **environment)
        assert rows(project)["pc"]["state"] == "unchanged"
        project.config["publish"] = "s3://nowhere/edge"
        assert "pc: NOT PUBLISHED" in project.fail("nightly", **environment).ending
        assert rows(project)["pc"]["state"] == "not published"
