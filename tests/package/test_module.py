"""The workflow as a module in someone else's Snakefile."""

import json

import pytest
import yaml

from tests.support import docs
from tests.support.needs import ROOT
from tests.support.projects import BIN, shapes_project

(DOCUMENTED,) = docs.blocks("docs/clusters.md", "python")
TRAINING = """
rule train:
    output: "trained.weights"
    shell: "cp shapes.weights {output}"

assert list(config["edgekiln"]["targets"]) == ["onnx_helmets"], "the module changed our config"
"""
BY_PATH = f"""
module edgekiln:
    snakefile: "{ROOT}/Snakefile"
    {{prefix}}

use rule * from edgekiln {{rename}}
"""


@pytest.fixture
def host(tmp_path):
    return shapes_project(tmp_path / "host", {"onnx_helmets": {"device": "onnx"}}, pictures=0)


def snakemake(host, snakefile, *arguments):
    (host.folder / "Snakefile").write_text(snakefile)
    return host.run([BIN / "snakemake", *arguments, "--cores", "2", "--scheduler", "greedy"])


@pytest.mark.slow
def test_the_documented_module_builds_what_a_rule_of_the_host_trained(host):
    host.config["models"]["shapes"] |= {"weights": "trained.weights", "size": [192, 128]}
    (host.folder / "pipeline.yaml").write_text(yaml.safe_dump({"edgekiln": host.config, "epochs": 3}))
    (host.folder / "config.yaml").write_text("this: is not edgekiln's")
    run = snakemake(host, DOCUMENTED + TRAINING)
    assert run.returncode == 0, run.output
    manifest = json.loads((host.folder / "edge/artifacts/onnx_helmets/bundle/manifest.json").read_text())
    assert manifest["detector"]["width"] == 192
    assert (host.folder / "edge/artifacts/onnx_helmets/onnx_helmets.tar.gz").is_file()
    assert not [name for name in ("artifacts", ".edgekiln") if (host.folder / name).exists()]


@pytest.mark.parametrize(
    ("prefix", "rename", "rule", "folder"), [("", "as my_*", "my_", ""), ('prefix: "edge"', "", "", "edge/")]
)
def test_with_no_config_passed_it_reads_config_yaml(host, prefix, rename, rule, folder):
    (host.folder / "config.yaml").write_text(yaml.safe_dump(host.config))
    run = snakemake(host, BY_PATH.format(prefix=prefix, rename=rename), f"{rule}onnx_helmets", f"{rule}demo", "-n")
    assert run.returncode == 0, run.output
    assert f"rule {rule}quantize_dpu:" in run.output
    assert f"output: {folder}artifacts/onnx_helmets/onnx_helmets.tar.gz\n" in run.output
    assert "input: shapes.cfg, " in run.output


def test_a_target_that_cannot_be_planned_says_why(host):
    host.config["targets"]["bad"] = {
        "model": "shapes",
        "device": "kv260",
        "calibration": "photos",
        "arch": "shapes.cfg",
    }
    (host.folder / "config.yaml").write_text(yaml.safe_dump(host.config))
    run = snakemake(host, BY_PATH.format(prefix="", rename=""), "bad_kit", "-n")
    assert run.returncode
    assert "It names no DPU" in run.output
