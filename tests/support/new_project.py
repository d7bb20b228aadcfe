"""A new project with a model and photos in it, and the `edgekiln` command run there, in this process."""

import json
import shutil
import sys
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path

import jsonschema
import pytest
import yaml

from edgekiln.cli.main import main
from edgekiln.datasets.selection import select
from edgekiln.datasets.shapes import write_scenes
from edgekiln.plan.project import Project
from edgekiln.records.steps import SelectPictures
from tests.support.needs import ROOT
from tests.support.projects import Run

MODEL = ["shapes.cfg", "shapes.weights"]


@pytest.fixture(scope="module")
def inputs(tmp_path_factory):
    folder = tmp_path_factory.mktemp("inputs")
    for file in ROOT.glob("demo/shapes.*"):
        shutil.copy(file, folder)
    write_scenes(folder / "photos", 5, seed=3)
    return folder


@pytest.fixture
def edgekiln(inputs, tmp_path, monkeypatch, capsys):
    """The command, in a new project that holds a model and labelled photos, on a machine with only tools/ on PATH."""
    monkeypatch.chdir(shutil.copytree(inputs, tmp_path / "project"))
    (tmp_path / "tools").mkdir()
    monkeypatch.setenv("PATH", str(tmp_path / "tools"))
    monkeypatch.setenv("EDGEKILN_HOME", str(tmp_path / "home"))
    for name in ("EDGEKILN_CACHE", "EDGEKILN_MIRROR", "EDGEKILN_USERS_PATH"):
        monkeypatch.delenv(name, raising=False)

    def run(*arguments, status=0):
        monkeypatch.setattr(sys, "argv", ["edgekiln", *map(str, arguments)])
        with pytest.raises(SystemExit) as ended:
            main()
        printed = capsys.readouterr()
        assert ended.value.code == status, printed
        return Run(status, printed.out or printed.err)

    run("init")
    return run


def config():
    values = yaml.safe_load(Path("config.yaml").read_text())
    jsonschema.validate(values, json.loads(Path("config.schema.json").read_text()))
    return values


def selected(use):
    """The pictures that a build of the target `t` would choose."""
    project = Project([Path("config.yaml")])
    steps = (job.spec for job in project.goals["t"].archive.job.chain)
    step = next(each for each in steps if isinstance(each, SelectPictures) and each.use == use)
    files = {"images": Path(step.images.path), "labels": step.labels and Path(step.labels.path), "leave_out": None}
    with ExitStack() as stack:
        return select(replace(step, **files), stack)
