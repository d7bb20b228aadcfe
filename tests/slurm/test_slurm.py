"""profiles/slurm, on a real Slurm."""

import re
import tempfile
from pathlib import Path

import pytest
import yaml

from edgekiln.config.devices import DEVICES
from tests.support import slurm
from tests.support.needs import ROOT
from tests.support.projects import BIN, int8, shapes_project

PROFILE = ["--workflow-profile", "profiles/slurm"]


def new_project(folder, targets):
    project = shapes_project(folder, targets, pictures=1, conda=True)
    assert project.run([BIN / "edgekiln", "init"]).returncode == 0
    return project


def snakemake(project, *arguments, **environment):
    (project.folder / "config.yaml").write_text(yaml.safe_dump(project.config))
    return project.run([BIN / "snakemake", *arguments], **environment)


@pytest.mark.slow
def test_every_rule_asks_for_what_it_needs_and_only_a_local_engine_for_a_gpu(tmp_path):
    targets = {name: int8(name) if each.family.name == "vitis" else {"device": name} for name, each in DEVICES.items()}
    targets |= {"amd": int8(quantizer="vai_q_tensorflow"), "far": {"device": "nvidia-gpu", "toolchain": "far"}}
    project = new_project(tmp_path / "project", targets)
    project.config["toolchains"] = {"far": {"run": "ssh", "host": "far", "args": ["-o", "ProxyCommand=false"]}}
    project.config["models"]["shapes"]["names"] = {"path": "shapes.names", "sha256": "0" * 64}
    project.config["sweeps"] = {"choose": {"target": "kv260", "vary": {"split_heads": [True, False]}}}
    run = snakemake(project, *targets, "demo", "choose", "--dry-run", *PROFILE)
    assert run.returncode == 0, run.output

    jobs = re.findall(r"^(?:local)?rule (\w+):\n((?:    .*\n)+)", run.output, re.MULTILINE)
    jobs = [(rule, text) for rule, text in jobs if "    output: " in text]
    rules = {name for file in ROOT.glob("rules/*.smk") for name in re.findall(r"^rule (\w+):", file.read_text(), re.M)}
    assert {rule for rule, _ in jobs} == rules
    for rule, text in jobs:
        assert re.search(r"\bmem_mb=([1-9]\d\d|<TBD>)", text), rule  # TBD: until its inputs are made
        assert re.search(r"\bruntime=[1-9]", text), rule
    assert [re.search(r"job=(\S+)", text)[1] for _, text in jobs if re.search(r"\bgpu=[^0]", text)] == ["nvidia-gpu"]


@pytest.mark.slow
def test_remote_jobs_give_the_same_bundle_and_explain_their_failures(tmp_path):
    targets = {"good": {"device": "onnx"}, "cut": {"model": "cut", "device": "onnx"}, "big": {"device": "unity-sentis"}}
    project = new_project(tmp_path / "project", targets)
    project.config["models"]["cut"] = {"cfg": "shapes.cfg", "weights": "cut.weights"}
    (project.folder / "cut.weights").write_bytes((project.folder / "shapes.weights").read_bytes()[:5000])
    local = snakemake(project, "good")
    assert local.returncode == 0, local.output
    archive = project.artifact("good/good.tar.gz").read_bytes()
    project.artifact("good/good.tar.gz").unlink()

    # Each job starts Snakemake twice more, so only the second half of the chain is run again.
    options = [
        *("--forcerun", "check_file"),
        *("--set-threads", "check_file=7"),  # the nodes' CPUs count, and not the submit host's
        *("--default-resources", "gpu=0"),  # as compile_kit has it, for all but a local engine
        *("--set-resources", "export_unity:gpu=1"),  # this cluster has none
        *("--slurm-status-command", "squeue", "--slurm-init-seconds-before-status-checks", "5"),
    ]
    with tempfile.TemporaryDirectory() as folder, slurm.cluster(Path(folder)) as cluster:
        project.tools.append(cluster.bin)
        run = snakemake(project, *targets, *PROFILE, *options, EDGEKILN_NO_CACHE=1)
        jobs = {job["Comment"].removeprefix("rule_").partition("_wildcards")[0]: job for job in cluster.jobs()}

    assert run.returncode == 1, run.output
    states = {rule: job["JobState"] for rule, job in jobs.items()}
    assert states == {"read_darknet": "FAILED", "check_file": "COMPLETED", "assemble_bundle": "COMPLETED"}, run.output
    assert (jobs["check_file"]["TimeLimit"], jobs["check_file"]["NumCPUs"]) == ("00:10:00", "7")
    assert re.fullmatch(r"15\d\dM", jobs["check_file"]["MinMemoryNode"])
    assert project.artifact("good/good.tar.gz").read_bytes() == archive
    assert "good: ready" in run.ending
    assert "cut: FAILED\n  cut.weights has 5,000 bytes" in run.ending
    assert "big: FAILED" in run.ending
    assert re.search(r"export_unity.*sbatch failed.*gres", run.output, re.IGNORECASE), run.output
    assert "Traceback" not in run.output
