"""NVIDIA's own tools. TensorRT for RTX builds anywhere; running an engine is opt-in (-m hardware)."""

import os

import pytest

from edgekiln.runtime.bundle import checksums
from edgekiln.runtime.bundle.manifest import read_manifest
from edgekiln.toolchains.select import from_settings
from tests.support import kits, needs, tensorrt
from tests.support.networks import reference_case
from tests.support.sshd import sshd

BUILDS = [
    ("fp32", {}),
    ("fp16", {}),
    ("int8", {}),
    ("fp16", {"outputs": "boxes", "batch": [1, 2, 4]}),
    ("int8", {"outputs": "boxes", "batch": [2, 2, 2]}),
]


@pytest.mark.parametrize(("precision", "settings"), [*BUILDS, ("fp32", {"compute_capabilities": [75, 120]})])
def test_tensorrt_for_rtx_builds_an_engine(tmp_path, precision, settings):
    kit = kits.make_kit(tmp_path / "kit", "rtx", precision, **settings)
    kits.succeeds(kit / "compile", env=tensorrt.real_rtx())
    engine = (kit / "shapes.engine").read_bytes()
    assert engine.startswith(b"vtrt") and len(engine) > 100_000
    manifest = read_manifest(kit)
    assert (manifest["kind"], manifest["compiled"]["version"]) == ("bundle", "1.7.1.116")
    assert checksums.compare(kit) == ([], [], [])


@pytest.mark.parametrize(
    "case",
    [
        "layers/act-mish-swish",
        "layers/act-relu-relu6",
        "layers/head-gaussian",
        "layers/head-new-coords",
        "layers/head-region-softmax",
        "layers/reorg",
        "models/himax-person-160-gray",
    ],
)
def test_tensorrt_for_rtx_builds_other_layers_and_heads(tmp_path, case):
    model, _, _ = reference_case(case)
    kit = kits.make_kit(tmp_path / "kit", "rtx", "fp16", model=model, outputs="boxes", batch=[1, 1, 2])
    kits.succeeds(kit / "compile", env=tensorrt.real_rtx())
    assert (kit / "shapes.engine").read_bytes().startswith(b"vtrt")


def test_tensorrt_for_rtx_builds_through_ssh(tmp_path):
    kit = kits.make_kit(tmp_path / "kit", "rtx")
    with sshd(tmp_path / "server", tensorrt.real_rtx()) as server:
        result = from_settings(server.settings, path=None).run(kit, ["./compile"], timeout=600)
    assert result.returncode == 0, result.output
    assert (kit / "shapes.engine").read_bytes().startswith(b"vtrt")
    assert checksums.compare(kit) == ([], [], [])


def test_a_jetson_kit_refuses_tensorrt_for_rtx(tmp_path):
    kit = kits.make_kit(tmp_path / "kit", "jetson-orin")
    assert "only TensorRT for RTX" in kits.fails(kit / "compile", env=tensorrt.real_rtx())


@pytest.mark.hardware
@pytest.mark.parametrize("device", ["nvidia-gpu", "rtx"])
@pytest.mark.parametrize(("precision", "settings"), BUILDS)
def test_a_real_engine_gives_the_known_answer(tmp_path, device, precision, settings):
    """Needs a GPU, and PYTHON (or python3) with numpy, OpenCV, and tensorrt or tensorrt_rtx."""
    needs.program("nvidia-smi", "nvidia-smi")
    kit, env = kits.make_kit(tmp_path / "kit", device, precision, **settings), dict(os.environ)
    kits.succeeds(kit / "compile", env=env)
    assert "passed its selftest" in kits.succeeds(kit / "selftest", env=env)
