"""The exact steps that each change computes again. All others are left alone, or taken from the cache."""

import os
import shutil

import pytest

from edgekiln.plan.description import describe_job
from tests.support.needs import ROOT
from tests.support.projects import Project, copy_of_the_workflow, int8
from tests.support.steps import computed_by, plan

pytestmark = pytest.mark.slow

SHIPPING = {"write_report", "assemble_kit", "compile_kit", "pack_archive"}
SCORING = {"check_file", "detect_shipped", "judge_gates"}
ALL = {"read_darknet", "prepare_dpu", "quantize_dpu", "detect_float", *SCORING, *SHIPPING}


def test_what_does_not_change_the_result_computes_nothing(make, tmp_path):
    project = make({"board": int8()})
    assert project.build("board").computed == ALL
    archive = project.artifact("board/board.tar.gz").read_bytes()

    again = project.build("board")
    assert "Nothing to be done" in again.output
    assert "artifacts/board/board.tar.gz" in again.ending

    for file in [*project.folder.glob("shapes.*"), *project.folder.glob("photos/*")]:
        file.touch()
    run = project.build("board")
    assert (run.computed, len(run.steps("taken from the cache"))) == (set(), len(ALL))

    project.config["targets"]["another"] = {"model": "shapes", "device": "onnx"}
    project.folder = project.folder.rename(tmp_path / "moved")
    assert "Nothing to be done" in project.build("board").output

    clone = make({"board": int8()}, name="clone")
    assert clone.build("board").computed == set()
    assert clone.artifact("board/board.tar.gz").read_bytes() == archive


def test_a_change_computes_just_what_depends_on_it(make):
    project = make({"board": int8()})
    target = project.config["targets"]["board"]
    assert computed_by(project, "board") == ALL

    target["evaluation"]["max_loss"] = 19
    assert computed_by(project, "board") == {"prepare_dpu", "judge_gates", *SHIPPING}  # `auto` would need the limit

    target["overlay"] = "vitis-3.0"  # the same rewrites suit it, so the calibration stands
    assert computed_by(project, "board") == {"prepare_dpu", "check_file", *SHIPPING}  # the latter estimates its speed
    assert project.manifest("board", "bundle")["dpu"]["fingerprint"] == "0x101000056010407"

    with (project.tools[0] / "vai_c_tensorflow").open("a") as file:
        file.write("# a new release\n")
    assert computed_by(project, "board") == {"compile_kit", "pack_archive"}

    (project.folder / "photos/00015.png").unlink()
    assert computed_by(project, "board") == {"detect_float", "detect_shipped", "judge_gates", *SHIPPING}


@pytest.mark.parametrize(("module", "expected"), [("devices/unity/kit.py", set()), ("store/pack.py", {"pack_bundle"})])
def test_a_change_of_code_changes_the_parameter_of_just_the_jobs_that_load_it(make, tmp_path, module, expected):
    jobs = plan(make({"board": int8()})).goals["board"].archive.job.chain
    edited = copy_of_the_workflow(tmp_path / "edgekiln")
    with (edited / "scripts/edgekiln" / module).open("a") as file:
        file.write("# changed\n")
    assert {job.step for job in jobs if describe_job(job, ROOT, True) != describe_job(job, edited, True)} == expected


def test_snakemake_notices_weights_that_were_swapped_for_an_older_file(make):
    project = make({"pc": {"device": "onnx"}})
    project.build("pc")
    before = project.manifest("pc", "bundle")["files"]["pc.onnx"]
    shutil.copy(ROOT / "tests/models/shapes-mish.weights", project.folder / "shapes.weights")
    os.utime(project.folder / "shapes.weights", (1, 1))
    project.build("pc")
    assert project.manifest("pc", "bundle")["files"]["pc.onnx"] != before


def test_two_unlike_builds_give_the_same_bytes_and_targets_share_work(make, tmp_path):
    targets = {"board": int8(), "twin": int8("zcu104"), "pc": int8("onnx")}
    first, second = make(targets), make(targets, name="an other/plâce")
    first.build("board_kit", "pc", cores=1, EDGEKILN_NO_CACHE=1, TZ="UTC", LC_ALL="C", PYTHONHASHSEED=1)
    command = ["sh", "-c", 'umask 077; exec "$@"', "sh", *second.command("board_kit", "twin_kit", "pc", cores=3)]
    run = second.run(command, EDGEKILN_NO_CACHE=1, TZ="Asia/Tokyo", LC_ALL="C.UTF-8", PYTHONHASHSEED=2)
    assert run.returncode == 0, run.output
    assert run.steps().count("shapes: quantize_dpu") == 1
    assert not (first.cache / "steps").exists()
    for name in ("board/board_kit.tar.gz", "board/report.html", "pc/pc.tar.gz"):
        assert first.artifact(name).read_bytes() == second.artifact(name).read_bytes(), name

    text = first.artifact("board/kit/manifest.json").read_text()
    assert str(tmp_path) not in text
    assert str(ROOT) not in text
    assert Project(first.folder).manifest("board")["provenance"]["config"]["targets"]["board"]["device"] == "kv260"
