"""What the plan hands to Snakemake and to the manifest."""

import json

import pytest

from edgekiln.plan.description import _stamp, describe_job
from edgekiln.plan.outcomes import read_outcome
from edgekiln.plan.project import Project
from edgekiln.plan.recipe import resolved_config


def config(**sources):
    model = {"cfg": "m.cfg", "weights": "m.weights", **sources}
    return {"models": {"m": model}, "targets": {"pc": {"model": "m", "device": "onnx"}}}


def test_a_file_address_reaches_the_manifest_as_a_name_alone():
    urls = ["file:///home/alice/best%201.weights", "https://example.org/best.weights"]
    for given, expected in ((urls[:1], {"path": "best 1.weights"}), (urls, {"urls": urls[1:]})):
        project = Project([], config(weights={"urls": given}))
        assert resolved_config(project.config, "pc", {})["models"]["m"]["weights"] == expected


@pytest.fixture
def parameters(monkeypatch):
    """Gives each job's parameter, for a project in this folder."""

    def parameters(folder, values):
        folder.mkdir()
        (folder / "config.yaml").write_text(json.dumps(values))
        monkeypatch.chdir(folder)
        project = Project([folder / "config.yaml"])
        jobs = project.goals["pc"].archive.job.chain
        return {(job.step, job.name): describe_job(job, project.root, uses_conda=True) for job in jobs}

    return parameters


def test_a_moved_project_has_the_same_jobs(tmp_path, parameters):
    values = config(weights="https://example.org/m.weights", names={"path": "all.zip", "member": "m.names"})
    assert parameters(tmp_path / "here", values) == parameters(tmp_path / "there", values)


def test_a_password_is_on_no_command_line_and_a_new_address_is_a_new_job(tmp_path, parameters):
    url = "https://user:hunter2@example.org/m.weights?token=hunter3"
    found = parameters(tmp_path / "a", config(weights=url))
    assert "hunter" not in str(found)
    download = next(job for job in found if job[0] == "fetch_source")
    assert download not in parameters(tmp_path / "b", config(weights=url.replace("org", "com")))


def test_a_picture_that_moves_to_another_subfolder_is_noticed(tmp_path):
    (tmp_path / "day").mkdir()
    (tmp_path / "day/1.jpg").touch()
    before = _stamp.__wrapped__(str(tmp_path))
    assert _stamp.__wrapped__(str(tmp_path)) == before
    (tmp_path / "day").rename(tmp_path / "night")
    assert _stamp.__wrapped__(str(tmp_path)) != before


def test_a_new_kit_says_that_the_bundle_beside_it_is_older(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    project, folder = (
        Project([], config() | {"targets": {"pc": {"model": "m", "device": "rtx"}}}),
        tmp_path / "artifacts/pc",
    )
    for kind, archive in (("kit", "pc_kit.tar.gz"), ("bundle", "pc.tar.gz")):
        (folder / kind).mkdir(parents=True)
        (folder / kind / "manifest.json").write_text('{"provenance": "monday"}')
        (folder / archive).touch()
    assert read_outcome(project, "pc_kit", {}, []).notes == []
    (folder / "kit/manifest.json").write_text('{"provenance": "tuesday"}')
    (note,) = read_outcome(project, "pc_kit", {}, []).notes
    assert note.startswith("artifacts/pc/pc.tar.gz and artifacts/pc/bundle are from an earlier build")


@pytest.mark.parametrize(("device", "environment"), [("rtx", "tensorrt"), ("jetson-orin", "base")])
def test_only_an_engine_that_is_built_here_needs_nvidias_environment(device, environment):
    project = Project([], config() | {"targets": {"pc": {"model": "m", "device": device}}})
    assert project.jobs["compile_kit", "pc"].environment == environment
