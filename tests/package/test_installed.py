"""The package as users get it, in new virtual environments outside the checkout."""

import os
import shutil
import subprocess
import sys
import zipfile
from importlib import metadata

import pytest

from tests.support.needs import ROOT
from tests.support.projects import BIN, SYSTEM_PATH, Project

UV = BIN / "uv"


def output_of(*command, folder=None):
    result = subprocess.run(command, cwd=folder, capture_output=True, text=True, timeout=1800, check=False)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout.strip()


def commit_working_tree(folder):
    """A repository of the files as they are now, committed here or not. Returns its commit."""
    for name in output_of("git", "ls-files", "-z", "--cached", "--others", "--exclude-standard", folder=ROOT).split(
        "\0"
    ):
        if (ROOT / name).is_file():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(ROOT / name, folder / name)
    author = ["-c", "user.name=test", "-c", "user.email=test@example.org", "-c", "commit.gpgsign=false"]
    for arguments in (["init"], ["add", "."], [*author, "commit", "-m", "Test"]):
        output_of("git", *arguments, folder=folder)
    return output_of("git", "rev-parse", "HEAD", folder=folder)


def install_with_uv(venv, *what):
    """Only what edgekiln declares is installed, at the versions that uv's cache has."""
    output_of(UV, "venv", "--python", sys.executable, venv)
    output_of(UV, "pip", "install", "--python", venv, "--constraint", ROOT / "requirements.txt", *what)


def build_demo(venv, folder, cache):
    project = Project(folder, conda=True, cache=cache)
    for command in (["edgekiln", "init"], ["snakemake", "--cores", "4", "demo"]):
        run = project.run([venv / "bin" / command[0], *command[1:]], PATH=f"{venv}/bin{os.pathsep}{SYSTEM_PATH}")
        assert run.returncode == 0, run.output
    assert project.artifact("demo/detections.jpg").is_file()
    return project, run


@pytest.mark.slow
@pytest.mark.longest
def test_a_wheel_and_a_git_install_build_the_same_demo(tmp_path, warm_cache):
    source = tmp_path / "source"
    commit = commit_working_tree(source)
    output_of(UV, "build", "--python", sys.executable, "--out-dir", tmp_path / "dist", source)  # by way of the sdist
    (wheel,) = tmp_path.glob("dist/*.whl")
    install_with_uv(tmp_path / "wheel-env", wheel)
    install_with_uv(tmp_path / "git-env", "--requirement", source / "pyproject.toml", "pip")
    output_of(tmp_path / "git-env/bin/python", "-m", "pip", "install", f"git+file://{source}")
    shutil.rmtree(source)

    names = set(zipfile.ZipFile(wheel).namelist())
    workflow = {name.removeprefix("edgekiln/workflow/") for name in names if name.startswith("edgekiln/workflow/")}
    package = {f"scripts/{name}" for name in names if name.startswith("edgekiln/") and "/workflow/" not in name}
    assert {name for name in workflow if name.startswith("scripts/")} == package
    assert not [name for name in workflow - package if name.endswith(".py")]

    first, _ = build_demo(tmp_path / "wheel-env", tmp_path / "first", warm_cache)
    assert first.manifest("demo_kv260")["provenance"]["edgekiln"]["commit"] == commit

    second, second_run = build_demo(tmp_path / "git-env", tmp_path / "second", warm_cache)
    assert not {"quantize_dpu", "quantize_onnx", "compile_kit"} & second_run.computed
    for archive in ("demo_kv260/demo_kv260_kit.tar.gz", "demo_onnx/demo_onnx.tar.gz"):
        assert first.artifact(archive).read_bytes() == second.artifact(archive).read_bytes()

    # Started by its path, the Snakefile imports the workflow's own copy of the package, which must plan the same jobs.
    (root,) = tmp_path.glob("git-env/lib/*/site-packages/edgekiln/workflow")
    assert (
        "Nothing to be done"
        in second.run([tmp_path / "git-env/bin/snakemake", "-s", root / "Snakefile", "demo"]).output
    )


def test_an_editable_install_carries_no_workflow():
    assert not [file for file in metadata.files("edgekiln") if "workflow" in file.parts]
