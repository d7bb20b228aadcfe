"""`reproduce` and `detect`, on one real build of the trained demo model."""

import json
import shutil
import subprocess

import pytest

from edgekiln.bundles.manifests import load_manifest
from edgekiln.bundles.reproduction.stages import compare_compiled
from edgekiln.runtime.bundle.manifest import STATEMENT
from tests.support import vitis
from tests.support.command import edgekiln, reseal, step
from tests.support.projects import BIN, int8, shapes_project
from tests.support.sshd import sshd

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    folder = tmp_path_factory.mktemp("reproduce")
    project = shapes_project(folder / "project", {"dpu": int8()}, pictures=12)
    project.tools = [vitis.tools_bin(folder / "tools")]
    project.build("dpu")
    return project


@pytest.fixture
def bundle(project, tmp_path):
    return shutil.copytree(project.artifact("dpu/bundle"), tmp_path / "bundle")


def reproduce(project, *arguments, compiler=True, **environment):
    environment = project.environment(**environment) | ({} if compiler else {"PATH": "/usr/bin:/bin"})
    command = [BIN / "python", "-m", "edgekiln", "reproduce", *arguments]
    result = subprocess.run(command, env=environment, capture_output=True, text=True, timeout=1800, check=False)
    assert "Traceback" not in result.stderr and "taken from the cache" not in result.stderr, result.stderr
    return result


def test_a_bundle_is_identical_from_inputs_that_were_moved_and_renamed(project, tmp_path):
    shutil.copytree(project.folder / "photos", tmp_path / "old/2024")
    (tmp_path / "old/2024/00000.png").rename(tmp_path / "old/first")
    (tmp_path / "old/2024/00001.png").rename(tmp_path / "old/2024/00000.png")
    result = reproduce(project, project.artifact("dpu/dpu.tar.gz"), "--from", tmp_path, "--json")
    assert result.returncode == 0, result.stdout + result.stderr
    outcome = json.loads(result.stdout)
    assert outcome["identical"] and not outcome["not_compared"]
    assert {"quantize_dpu", "judge_gates", "dpu.xmodel (by its instructions and parameters)"} <= {*outcome["same"]}


def test_goes_on_without_the_gate_and_the_compiler_and_says_so(project, bundle, tmp_path):
    shutil.copytree(project.folder / "photos", tmp_path / "mirror", ignore=shutil.ignore_patterns("*.txt"))
    result = reproduce(project, bundle, compiler=False, EDGEKILN_MIRROR=tmp_path / "mirror")
    assert result.returncode == 0 and "dpu is identical, as far as" in result.stdout, result.stdout + result.stderr
    assert "Not compared: the accuracy gate. The labels photos were not found" in result.stdout
    assert "Not compared: dpu.xmodel. vai_c_tensorflow was not found" in result.stdout


def test_names_the_first_stage_that_differs_and_the_code_to_install(project, bundle, tmp_path):
    def as_by_other_code(manifest):
        manifest["provenance"]["edgekiln"]["commit"] = "abc123"
        step(manifest, "read_darknet")["code"] = "0" * 64  # its output is the same, so this is no difference
        step(manifest, "quantize_dpu")["outputs"]["quantize_eval_model.pb"] = "1" * 64
        step(manifest, "quantize_dpu")["libraries"]["numpy"] = "1.0"

    shutil.copytree(project.folder / "photos", tmp_path / "p", ignore=shutil.ignore_patterns("*.txt"))
    result = reproduce(project, reseal(bundle, as_by_other_code), "--from", tmp_path / "p")
    assert result.returncode == 1 and "differs, first at quantize_dpu" in result.stdout, result.stdout + result.stderr
    assert "library version numpy: 1.0 -> " in result.stdout
    assert "The same: read_darknet, prepare_dpu, select_pictures (calibration), check_file." in result.stdout
    assert "pip install" in result.stdout and "@abc123" in result.stdout


def test_lost_calibration_pictures_stop_it(project, bundle):
    result = reproduce(project, bundle)
    assert result.returncode == 2 and "8 of the 8 calibration pictures" in result.stderr and "--from" in result.stderr


def test_the_compile_alone_needs_no_inputs_and_takes_a_configs_toolchain(project, bundle, tmp_path):
    assert "--config" in reproduce(project, bundle, "--compile-only", compiler=False).stderr
    with sshd(tmp_path / "lab", {"PATH": vitis.tools_path(tmp_path / "tools")}) as lab:
        (tmp_path / "config.yaml").write_text(json.dumps({"toolchains": {"vitis": lab.settings}}))
        result = reproduce(project, bundle, "--compile-only", "--config", tmp_path / "config.yaml", compiler=False)
    assert result.returncode == 0 and "dpu is identical." in result.stdout, result.stdout + result.stderr


def test_another_xmodel_is_put_down_to_the_compilers_version(bundle):
    original = load_manifest(bundle)
    newer = {"compiled": original["compiled"] | {"version": "3.0.0"}}
    assert compare_compiled(original, newer) is None
    newer["compiled"]["digest"] = "0" * 64
    (why,) = compare_compiled(original, newer).why
    assert why.startswith("compiler's version") and why.endswith("-> 3.0.0")


def test_the_statement_covers_the_xmodel_however_often_it_is_compiled(project, bundle):
    assert project.run([bundle / "compile"]).returncode == 0
    subjects = [
        (each["name"], each["digest"]["sha256"]) for each in json.loads((bundle / STATEMENT).read_text())["subject"]
    ]
    assert [digest for name, digest in subjects if name == "dpu.xmodel"] == [
        load_manifest(bundle)["files"]["dpu.xmodel"]
    ]
    assert edgekiln("verify", bundle).status == 0


def test_detect_simulates_the_dpu_and_finds_the_labelled_shapes(project, tmp_path):
    picture = project.folder / "photos/00010.png"
    said = edgekiln(
        "detect", project.artifact("dpu/kit"), picture, "--json", "--threshold", 0.5, "-o", tmp_path / "a.jpg"
    )
    truth = sorted(int(line.split()[0]) for line in picture.with_suffix(".txt").read_text().splitlines())
    assert truth and sorted(box["class_id"] for box in said.json["detections"]) == truth
    assert (tmp_path / "a.jpg").stat().st_size > 1000
