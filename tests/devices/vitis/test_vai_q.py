"""The call of AMD's quantizer, against its mock."""

import os
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest

from edgekiln.devices.vitis.fix_reader import read_fixed
from edgekiln.devices.vitis.kit import limit_gates, read_network
from edgekiln.devices.vitis.toolchain import identify_vai_q
from edgekiln.devices.vitis.vai_q import quantize_with_vai_q
from edgekiln.errors import KilnError
from edgekiln.model.activations import HARD_SWISH, MISH, RELU6, SWISH
from edgekiln.model.reference import run_model
from edgekiln.runtime.tasks.pictures import prepare, to_float
from edgekiln.toolchains.local import Local
from tests.support import dpu_kits, vitis
from tests.support.networks import model_from_text
from tests.support.pythons import python36

CFG = (
    "[net]\nwidth=48\nheight=32\nchannels=3\n"
    "[convolutional]\nfilters=8\nsize=3\nstride=2\npad=1\nactivation=leaky\n"
    "[convolutional]\nfilters=6\nsize=1\nactivation=linear\n"
    "[yolo]\nmask=0\nanchors=8,8\nclasses=1\nnum=1\n"
)
PIXELS = list(np.random.default_rng(0).integers(0, 256, (23, 32, 48, 3), np.uint8))


@pytest.fixture
def toolchain(tmp_path):
    return Local(str(vitis.tools_bin(tmp_path / "tools")))


@pytest.fixture
def model(tmp_path):
    return model_from_text(CFG, tmp_path)


def with_activation(model, activation):
    return model.with_nodes([replace(model.nodes[0], activation=activation), *model.nodes[1:]])


def assert_is_this_model(graph, model, pixels):
    """With the mock, this shows that the right graph and pictures were handed over. It says nothing of accuracy."""
    assert [gate["state"] for gate in limit_gates(graph, model.spec, "vai_q_tensorflow")] == ["passed"]
    pairs = zip(read_network(graph, model.spec)(pixels), run_model(model, to_float(pixels)[0]), strict=True)
    for fixed, exact in pairs:
        assert np.std(fixed - exact) < 0.2 * np.std(exact)


def test_its_graph_goes_on_to_a_bundle(toolchain, tmp_path):
    model, pictures = dpu_kits.demo_model(), dpu_kits.demo_pictures(4)
    pixels = [prepare(picture, model.spec) for picture in pictures]
    graph = quantize_with_vai_q(model, pixels, toolchain, tmp_path / "a job", timeout=300)
    assert_is_this_model(graph, model, pixels[0])
    kit = dpu_kits.make_kit(tmp_path / "kit", graph, model.spec, pictures[0])
    assert dpu_kits.compile_kit(kit).returncode == 0
    assert " 0 of " in dpu_kits.run(kit / "selftest", env=vitis.board_environment(tmp_path / "board")).stdout


def test_input_fn_is_stateless_and_runs_on_python36(model, toolchain, tmp_path):
    graph = quantize_with_vai_q(model, PIXELS, toolchain, tmp_path / "job", timeout=300)
    assert read_fixed(graph).fixes["input"].output == 7
    code = "import numpy, calibration_input as c\n"
    code += "numpy.savez('fed', *[c.batch(iter=index)['input'] for index in (0, 0, 1, 2, 3)])"
    subprocess.run([python36(), "-c", code], cwd=tmp_path, env={"PYTHONPATH": tmp_path / "job"}, check=True)
    with np.load(tmp_path / "fed.npz") as stored:
        first, again, second, third, beyond = (stored[name] for name in stored.files)
    assert first.dtype == np.float32 and np.array_equal(first, again) and np.array_equal(first, beyond)
    np.testing.assert_array_equal(np.concatenate([first, second, third]), np.stack(PIXELS) / 256)


def test_dark_calibration_pictures_give_no_prototxt_that_would_overflow(model, toolchain, tmp_path):
    graph = quantize_with_vai_q(model, [pixels // 2 for pixels in PIXELS], toolchain, tmp_path / "job", timeout=300)
    kit = dpu_kits.make_kit(tmp_path / "kit", graph, model.spec, PIXELS[0])
    assert not list(kit.glob("*.prototxt")) and "The input has fix point 8" in (kit / "README.md").read_text()


def test_it_activates_amds_environment(model, tmp_path, monkeypatch):
    monkeypatch.setenv("VAI_ROOT", str(vitis.amd_image(tmp_path / "vitis ai", sys.executable)))
    assert quantize_with_vai_q(model, PIXELS, Local(os.defpath), tmp_path / "job", timeout=300).is_file()


@pytest.mark.parametrize("activation", [HARD_SWISH, RELU6])
def test_activations_survive(model, toolchain, tmp_path, activation):
    model = with_activation(model, activation)
    graph = quantize_with_vai_q(model, PIXELS, toolchain, tmp_path / "job", timeout=300)
    assert read_fixed(graph).model.nodes[0].activation == activation
    assert_is_this_model(graph, model, PIXELS[0])


@pytest.mark.parametrize("activation", [MISH, SWISH])
def test_activations_that_the_dpu_lacks_are_refused(model, toolchain, tmp_path, activation):
    with pytest.raises(KilnError, match=rf"line 5: the DPU has no {activation.kind} .*`quantizer: edgekiln`"):
        quantize_with_vai_q(with_activation(model, activation), PIXELS, toolchain, tmp_path / "job", timeout=300)


@pytest.mark.parametrize(
    ("fault", "message"),
    [
        ("no-output", "exited with 0, but wrote no graph"),
        ("float-output", "(?s)cannot be used.*no FixNeuron"),
        ("crash", "(?s)failed with status.*Check failure"),
        ("hang", "did not finish"),
    ],
)
def test_failures(model, toolchain, tmp_path, monkeypatch, fault, message):
    (tmp_path / "job/quantize_results").mkdir(parents=True)
    (tmp_path / "job/quantize_results/quantize_eval_model.pb").write_text("of an earlier run")
    monkeypatch.setenv("VAI_Q_MOCK_FAULT", fault)
    with pytest.raises(KilnError, match=message):
        quantize_with_vai_q(model, PIXELS, toolchain, tmp_path / "job", timeout=1 if fault == "hang" else 300)


def test_its_identity_follows_the_installed_packages(tmp_path, monkeypatch):
    def identity():
        return identify_vai_q(Local(os.defpath), tmp_path / "job", timeout=300)

    monkeypatch.setenv("VAI_ROOT", str(tmp_path / "image"))
    with pytest.raises(KilnError, match="There is no vai_q_tensorflow"):
        identity()
    (records,) = vitis.amd_image(tmp_path / "image", sys.executable).rglob("conda-meta")
    first = identity()
    assert identity() == first
    (records / "vai_q_tensorflow-3.0.0.json").touch()
    assert identity() != first


def test_without_the_tool(model, tmp_path, monkeypatch):
    monkeypatch.setenv("VAI_ROOT", str(tmp_path))
    with pytest.raises(KilnError, match=r"(?s)There is no vai_q_tensorflow in this machine.*docker pull"):
        quantize_with_vai_q(model, PIXELS, Local(os.defpath), tmp_path / "job", timeout=300)


@pytest.mark.hardware
def test_with_the_real_quantizer(model, tmp_path):
    """Run this where vai_q_tensorflow is installed."""
    model = with_activation(model, HARD_SWISH)
    assert_is_this_model(quantize_with_vai_q(model, PIXELS, Local(), tmp_path / "job", timeout=1800), model, PIXELS[0])
