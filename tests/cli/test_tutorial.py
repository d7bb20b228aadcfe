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
    for suffix, name in {"cfg": "helmets.cfg", "weights": "best.weights", "names": "obj.names"}.items():
        shutil.copy(ROOT / f"demo/shapes.{suffix}", project.folder / name)
    write_scenes(project.folder / "photos", 150, seed=3)
    run = project.run(docs.shell_command("docs/tutorial.md"))
    assert run.returncode == 0, run.output
    assert (
        "Build it with:\n  snakemake --cores 4 kv260_helmets_kit\n+ snakemake --cores 4 kv260_helmets_kit" in run.output
    )
    assert "Name what to build" in run.output
    manifest = project.manifest("kv260_helmets")
    assert manifest["accuracy"]["labelled"]
    assert {"quantize_eval_model.pb", "kv260_helmets.prototxt", "compile", "install"} < manifest["files"].keys()
    assert project.artifact("kv260_helmets/kv260_helmets_kit.tar.gz").is_file()
    assert "kv260_helmets" in project.artifact("kv260_helmets/report.html").read_text()
