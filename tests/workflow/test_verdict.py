"""What a build leaves, says and publishes when its result is damaged, worse than the last, or not there at all."""

import json
import tarfile

import numpy as np
import pytest

from edgekiln.plan import groups
from edgekiln.plan.outcomes import read_outcome
from edgekiln.plan.project import Project
from tests.support.command import edgekiln

pytestmark = pytest.mark.slow


@pytest.fixture
def project(make):
    """A target that has been published once."""
    project = make({"pc": {"device": "onnx", "evaluation": {"dataset": "photos"}}}, tools=False)
    project.config |= {"groups": {"nightly": ["pc"]}, "publish": "store"}
    project.build("nightly")
    return project


def row(project):
    return json.loads(project.artifact("nightly/summary.json").read_text())["targets"][0]


def latest(project):
    return json.loads((project.folder / "store/pc/latest.json").read_text())["version"]


def test_a_damaged_archive_is_never_published_and_a_failed_rebuild_leaves_nothing_current(project, monkeypatch):
    archive, version = project.artifact("pc/pc.tar.gz"), latest(project)
    whole = archive.read_bytes()
    assert row(project)["gates"] == {"parity": "passed", "accuracy": "passed"}
    assert "accuracy: passed" in project.artifact("nightly/index.html").read_text()
    assert "| accuracy | passed |" in project.artifact("pc/bundle/README.md").read_text()
    with tarfile.open(archive) as opened:
        report = opened.extractfile("pc/report.html").read().decode()
    assert "Passed every gate" in report and "<img" not in report

    archive.write_bytes(whole[:-100])
    assert "is damaged, so it is made again" in project.build("nightly").output
    assert (archive.read_bytes(), latest(project)) == (whole, version)

    archive.write_bytes(whole[:-4])  # as if after the workflow's own check
    monkeypatch.chdir(project.folder)
    plan = Project([project.folder / "config.yaml"])
    _, (problem,) = groups.finish_group(plan, "nightly", [read_outcome(plan, "pc", {}, [])])
    assert "NOT PUBLISHED" in problem and latest(project) == version

    archive.write_bytes(whole)
    weights = (project.folder / "shapes.weights").read_bytes()
    (project.folder / "shapes.weights").write_bytes(weights[:-4] + np.float32("nan").tobytes())
    assert "were moved to .edgekiln/withdrawn/pc" in project.fail("pc").ending
    assert list(project.artifact("pc").iterdir()) == []
    assert (project.folder / ".edgekiln/withdrawn/pc/pc.tar.gz").read_bytes() == whole


def test_a_drop_always_warns_and_with_max_drop_fails(project):
    version, evaluation = latest(project), project.config["targets"]["pc"]["evaluation"]
    project.config["models"]["shapes"]["size"] = [64, 64]
    evaluation["max_drop"] = 1
    assert "The drop gate failed. AP50 fell by" in project.fail("nightly").ending
    assert (latest(project), row(project)["state"], row(project)["gates"]["drop"]) == (version, "failed", "failed")
    (report,) = project.artifact("pc").iterdir()
    assert "Do not ship" in report.read_text() and "Passed every gate" not in report.read_text()

    del evaluation["max_drop"]
    said = project.run(["sh", "-c", '"$@" >/dev/null', "sh", *project.command("nightly")])
    assert said.returncode == 0 and "pc: warning: AP50 fell by" in said.output, said.output
    assert latest(project) != version and "Passed every gate" in report.read_text()

    old, new = (project.folder / "store/pc" / each / "pc.tar.gz" for each in (version, latest(project)))
    assert edgekiln("diff", old, new).out.startswith("overall:\n  AP50: ")
