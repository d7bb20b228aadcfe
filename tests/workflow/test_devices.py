"""Each kind of target through the workflow, with the real tool where there is one and its mock where not."""

import subprocess

import pytest

from edgekiln.runtime.bundle.checksums import require_intact
from tests.mocks import container_runtime
from tests.support import tensorrt, vitis
from tests.support.projects import int8
from tests.support.sshd import sshd

pytestmark = pytest.mark.slow

IMAGE = "xilinx/vitis-ai-cpu:2.5.0.1260"


def gates(manifest):
    return [(gate["name"], gate["state"]) for gate in manifest["gates"]]


def test_amds_image_is_found_and_runs_both_tools_on_a_model_whose_mish_was_replaced(make, tmp_path):
    targets = {"amd": int8(quantizer="vai_q_tensorflow", fingerprint="0x101000017010406", tuning=False)}
    project = make(targets, tools=False, model="tests/models/shapes-mish")
    project.tools = [tmp_path / "docker"]
    container_runtime.install(project.tools[0], "docker", {IMAGE: {"PATH": vitis.tools_path(tmp_path / "image")}})
    assert "now use a fitted hard-swish" in project.build("amd").ending
    manifest = project.manifest("amd", "bundle")
    assert gates(manifest) == [("parity", "passed"), ("DPU limits", "passed"), ("accuracy", "passed")]
    assert (manifest["kind"], manifest["dpu"]["fingerprint"]) == ("bundle", "0x101000017010406")
    (step,) = (each for each in manifest["provenance"]["steps"] if each["step"] == "quantize_vai_q")
    assert step["vendor_tool"].startswith("sha256:")


def test_mish_is_never_replaced_silently_and_can_be_forbidden(make):
    targets = {"board": int8(replace_mish="leaky", tuning=240, split_heads=False), "strict": int8(replace_mish=False)}
    project = make(targets, model="tests/models/shapes-mish")
    run = project.fail("board_kit", "strict_kit")
    said, refused = run.output.rpartition("board_kit: ready")[2].split("strict_kit: FAILED")
    assert "fitted leaky" in said
    assert "tuned on 240 augmented samples" in said
    assert "Replacing the activations cost" in said
    assert "Keep the score threshold above 0.02" in said
    assert "shapes.cfg does not fit the DPU" in refused
    assert "replace_activations" in refused
    manifest = project.manifest("board")
    assert "replace_activations" in [each["name"] for each in manifest["rewrites"] if not each["exact"]]
    assert {"replacement_loss", "int8_loss"} <= set(manifest["accuracy"])
    assert "split_heads" not in [each["name"] for each in manifest["rewrites"]]
    assert "fitted leaky" in project.artifact("board/report.html").read_text()


def test_engines_are_built_over_ssh_and_the_wrong_builder_is_refused(make, tmp_path):
    targets = {
        "rtx": {"device": "rtx", "toolchain": "pc", "outputs": "boxes", "batch": [1, 2, 4]},
        "nano": {"device": "jetson-nano", "toolchain": "nano"},
        "wrong_gpu": {"device": "jetson-orin", "toolchain": "nano"},
        "only_rtx": {"device": "jetson-orin", "toolchain": "pc"},
    }
    project = make(targets)
    nano = tensorrt.machine(tmp_path / "nano", "nano")
    with sshd(tmp_path / "ssh-pc", tensorrt.real_rtx()) as pc, sshd(tmp_path / "ssh-nano", nano) as jetson:
        project.config["toolchains"] = {"pc": pc.settings, "nano": jetson.settings}
        output = project.fail(*targets).output
    assert project.artifact("rtx/bundle/rtx.engine").read_bytes().startswith(b"vtrt")
    require_intact(project.artifact("nano/bundle"), allow_extra=False)
    assert pc.host not in project.artifact("nano/bundle/manifest.json").read_text()
    assert "RTX" in output.partition("only_rtx: FAILED")[2].partition("wrong_gpu: FAILED")[0]
    assert "compute capability 8.7" in output.partition("wrong_gpu: FAILED")[2]
    assert not project.artifact("wrong_gpu/bundle").exists()


def test_tensorflow_and_unity_in_their_own_environments(make):
    targets = {"keras": {"device": "tensorflow", "evaluation": "photos"}, "game": {"device": "unity-barracuda"}}
    project = make(targets, conda=True)
    project.build(*targets)
    keras = project.manifest("keras", "bundle")
    assert gates(keras) == [("parity", "passed"), ("parity", "passed"), ("accuracy", "passed")]
    assert {"keras.h5", "keras.pb"} <= set(keras["files"])
    assert "tensorflow" in {step["environment"]["name"] for step in keras["provenance"]["steps"]}
    selftest = [project.artifact("game/bundle/selftest")]
    assert subprocess.run(selftest, env=project.environment(), check=False).returncode == 0
