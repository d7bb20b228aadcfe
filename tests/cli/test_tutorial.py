"""The tutorial's commands, as a reader types them, with the real conda environments."""

import shutil

import pytest

from edgekiln.datasets.shapes import write_scenes
from tests.support import docs
from tests.support.needs import ROOT
from tests.support.projects import Project


@pytest.mark.slow
def test_three_commands_give_a_kv260_kit_and_its_report(tmp_path):
    project = Project(tmp_path / "training", conda=True)
    files = {"onnx": "best.onnx", "cfg": "helmets.cfg", "weights": "best.weights", "names": "obj.names"}
    for suffix, name in files.items():
        shutil.copy(ROOT / f"demo/shapes.{suffix}", project.folder / name)
    for folder, count in {"photos": 40, "dataset/train": 60, "dataset/valid": 55}.items():
        write_scenes(project.folder / folder, count, seed=count)
    names = (project.folder / "obj.names").read_text().split()
    (project.folder / "dataset/data.yaml").write_text(f"train: train\nval: valid\nnames: {names}\n")
    run = project.run(docs.shell_command("docs/tutorial.md"))
    assert run.returncode == 0, run.output
    assert "Build it with:\n  snakemake --cores 4 kv260_best_kit\n+ snakemake --cores 4 kv260_best_kit" in run.output
    assert "Name what to build" in run.output
    assert "snakemake --cores 4 kv260_helmets_kit" in run.output
    manifest = project.manifest("kv260_best")
    assert manifest["accuracy"]["labelled"]
    assert {"quantize_eval_model.pb", "kv260_best.prototxt", "compile", "install"} < manifest["files"].keys()
    assert project.artifact("kv260_best/kv260_best_kit.tar.gz").is_file()
    assert "kv260_best" in project.artifact("kv260_best/report.html").read_text()
