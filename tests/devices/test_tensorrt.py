"""A kit's own compile and selftest, with a mock of each TensorRT generation."""

import json
import signal
import subprocess
import sys
from pathlib import Path

import pytest
from ruamel.yaml import YAML

from edgekiln.devices.tensorrt.toolchain import how_to_get_one
from edgekiln.errors import KilnError
from edgekiln.runtime.bundle import checksums
from edgekiln.runtime.bundle.manifest import read_manifest, seal
from edgekiln.runtime.programs import compile as compile_program
from edgekiln.toolchains.select import from_settings
from tests.support import kits, tensorrt
from tests.support.sshd import sshd

CONSTRAINED = "PREFER_PRECISION_CONSTRAINTS"


@pytest.fixture
def machine(tmp_path):
    folders = (tmp_path / f"machine{index}" for index in range(9))
    return lambda name, **changes: tensorrt.machine(next(folders), name, **changes)


@pytest.mark.parametrize(
    ("name", "device", "precision", "settings", "flags"),
    [
        ("nano", "jetson-nano", "fp16", {}, ["FP16"]),
        ("nano", "jetson-nano", "fp16", {"outputs": "boxes", "batch": [2, 2, 4]}, ["FP16", CONSTRAINED]),
        ("xavier", "jetson-xavier", "int8", {"batch": [1, 2, 4]}, ["FP16", "INT8"]),
        ("orin-jetpack6.0", "jetson-orin", "fp32", {"outputs": "boxes"}, []),
        ("orin", "jetson-orin", "int8", {"outputs": "boxes", "workspace": 300}, ["FP16", "INT8", CONSTRAINED]),
        ("desktop", "nvidia-gpu", "fp16", {"outputs": "boxes", "batch": [1, 4, 8]}, []),
        ("desktop", "nvidia-gpu", "int8", {}, []),
    ],
)
def test_each_generation_builds_and_runs(tmp_path, machine, name, device, precision, settings, flags):
    kit, env = kits.make_kit(tmp_path / "kit", device, precision, **settings), machine(name)
    kits.succeeds(kit / "compile", env=env)
    manifest, known = read_manifest(kit), tensorrt.MACHINES[name]
    compiled = manifest["compiled"]
    assert (manifest["kind"], compiled["file"], compiled["version"]) == ("bundle", "shapes.engine", known.version)
    assert (compiled["gpu"]["name"], compiled["gpu"]["capability"]) == (known.gpu, known.capability)
    assert checksums.compare(kit) == ([], [], [])

    built = tensorrt.build_settings(kit / "shapes.engine")
    assert built["flags"] == compiled["flags"] == flags
    assert built["workspace"] == settings.get("workspace", {"nano": 512, "desktop": 4096}.get(name, 1024)) << 20
    assert [shape[0] for shape in built["profile"] or []] == settings.get("batch", [])
    assert {layer.split("/")[0] for layer in built["float32_layers"]} == ({"boxes"} if CONSTRAINED in flags else set())
    assert "passed its selftest" in kits.succeeds(kit / "selftest", env=env)


def test_a_nano_builds_through_ssh(tmp_path, machine):
    kit = kits.make_kit(tmp_path / "kit", "jetson-nano", "fp16")
    with sshd(tmp_path / "server", machine("nano")) as server:
        result = from_settings(server.settings, path=None).run(kit, ["./compile"], timeout=600)
    assert result.returncode == 0, result.output
    assert read_manifest(kit)["compiled"]["gpu"]["capability"] == "5.3"


def test_a_kit_asks_to_be_compiled_first(tmp_path):
    kit = kits.make_kit(tmp_path / "kit", "jetson-orin")
    assert "Run ./compile" in kits.fails(kit / "selftest")
    assert "Run ./compile" in kits.fails(kit / "detect", kit / "known/picture.png")


def test_identity_names_the_version_and_the_gpu_and_builds_nothing(tmp_path, machine):
    kit = kits.make_kit(tmp_path / "kit", "jetson-nano")
    before = kits.snapshot(kit)
    identity = kits.succeeds(kit / "compile", "--identity", env=machine("nano"))
    assert (
        identity
        == "TensorRT 8.2.1.9 on x86_64, NVIDIA Tegra X1 (compute capability 5.3), 8 multiprocessors, 7 GiB, CUDA 10.2\n"
    )
    assert "but this machine has Orin" in kits.fails(kit / "compile", "--identity", env=machine("orin"))
    assert kits.snapshot(kit) == before


@pytest.mark.parametrize(
    ("name", "changes", "message"),
    [
        ("xavier", {}, "is for a jetson-orin (compute capability 8.7), but this machine has Xavier"),
        ("rtx", {}, "only TensorRT for RTX"),
        ("orin", {"module": "other"}, "apt install python3-libnvinfer"),
        ("orin", {"version": "8.0.1.6"}, "8.2 or later is needed"),
        ("orin", {"fault": "parse"}, "UNSUPPORTED_NODE"),
        ("orin", {"fault": "memory"}, "workspace size.\nIf that is about memory"),
        ("orin", {"fault": "load"}, "cannot load the engine that it built"),
    ],
)
def test_a_failed_build_says_why_and_leaves_the_kit_as_it_was(tmp_path, machine, name, changes, message):
    kit = kits.make_kit(tmp_path / "kit", "jetson-orin")
    before = kits.snapshot(kit)
    assert message in kits.fails(kit / "compile", env=machine(name, **changes))
    assert kits.snapshot(kit) == before


def test_a_hidden_gpu_is_explained(tmp_path, machine):
    kit = kits.make_kit(tmp_path / "kit", "nvidia-gpu")
    assert "CUDA_ERROR_NO_DEVICE" in kits.fails(kit / "compile", env=machine("desktop") | {"CUDA_VISIBLE_DEVICES": ""})


def test_a_damaged_or_mismatched_kit_is_not_compiled(tmp_path, machine):
    kit, env = kits.make_kit(tmp_path / "kit", "jetson-orin"), machine("orin")
    (kit / "shapes.onnx").write_bytes((kits.make_kit(tmp_path / "other", outputs="boxes") / "shapes.onnx").read_bytes())
    assert "changed: shapes.onnx" in kits.fails(kit / "compile", env=env)
    seal(kit, read_manifest(kit))
    assert "The parsed network has the tensors" in kits.fails(kit / "compile", env=env)


def test_a_terminated_build_leaves_the_kit_as_it_was(tmp_path, machine):
    kit = kits.make_kit(tmp_path / "kit", "jetson-orin")
    before, env = kits.snapshot(kit), kits.environment(machine("orin", fault="hang"))
    with subprocess.Popen([kit / "compile"], env=env, stdout=subprocess.PIPE, text=True) as build:
        assert build.stdout.readline() == "timing kernels\n"
        build.terminate()
    assert build.returncode == 128 + signal.SIGTERM
    assert kits.snapshot(kit) == before


@pytest.mark.parametrize("failing_move", range(5))
def test_a_failure_while_the_files_move_in_is_undone(tmp_path, monkeypatch, failing_move):
    kit = kits.make_kit(tmp_path / "kit", "jetson-orin")
    before, replace, moves = kits.snapshot(kit), Path.replace, iter(range(99))

    class Compiler:
        def compile_kit(self, folder, manifest, scratch):
            (scratch / "out/shapes.engine").write_text("engine")
            return {"file": "shapes.engine"}

    def unreliable(source, destination):
        if next(moves) == failing_move:
            raise OSError("No space left on device")
        return replace(source, destination)

    monkeypatch.setattr(compile_program, "find_compiler", lambda manifest: Compiler())
    monkeypatch.setattr(Path, "replace", unreliable)
    with pytest.raises(OSError, match="No space"):
        compile_program.compile_folder(kit)
    assert kits.snapshot(kit) == before


def test_a_mismatch_is_explained_and_compiling_again_mends_it(tmp_path, machine):
    kit, old, new = kits.make_kit(tmp_path / "kit", "jetson-orin"), machine("orin-jetpack6.0"), machine("orin")
    (kit / "mine.txt").touch()
    for warm in (False, True):
        kits.succeeds(kit / "compile", env=old)
        assert tensorrt.build_settings(kit / "shapes.engine")["warm_cache"] is warm
    assert "built with TensorRT 8.6.2, but this machine has 10.3.0" in kits.fails(kit / "selftest", env=new)
    message = kits.fails(kit / "selftest", env=machine("nano"))
    assert "built on Orin (compute capability 8.7)" in message and "has NVIDIA Tegra X1" in message
    assert "Ignoring timing.cache" in kits.run(kit / "compile", env=new).stderr
    assert "passed its selftest" in kits.succeeds(kit / "selftest", env=new)
    assert checksums.compare(kit) == ([], [], ["mine.txt"])


def test_an_rtx_engine_runs_only_on_the_chosen_cards(tmp_path, machine):
    kit = kits.make_kit(tmp_path / "kit", "rtx", "fp16", compute_capabilities=[89, 75])
    kits.succeeds(kit / "compile", env=machine("rtx", gpu=None))
    assert tensorrt.build_settings(kit / "shapes.engine")["cards"] == ["SM75", "SM89"]
    found = kits.succeeds(kit / "detect", kit / "known/picture.png", "--json", env=machine("rtx"))
    assert json.loads(found)["detections"]
    assert "is for compute capability 7.5, 8.9" in kits.fails(kit / "selftest", env=machine("rtx", capability="8.6"))
    assert "which version 1.7.1.116 built" in kits.fails(kit / "selftest", env=machine("rtx", version="1.0.0.21"))


def test_int8_needs_a_gpu_that_has_it(tmp_path, machine):
    kit = kits.make_kit(tmp_path / "kit", "nvidia-gpu", "int8")
    assert "no INT8 arithmetic" in kits.fails(kit / "compile", env=machine("nano"))


def test_rtx_cannot_build_for_a_jetson(tmp_path):
    with pytest.raises(KilnError, match="has 87, but TensorRT for RTX builds for 75, 80"):
        kits.make_kit(tmp_path / "kit", "rtx", compute_capabilities=[87])


@pytest.mark.parametrize("device", ["jetson-nano", "nvidia-gpu"])
def test_the_advice_on_toolchains_holds_valid_yaml(device):
    _, example, last = how_to_get_one("mine", device).split("\n\n")
    config = YAML(typ="safe").load(example)
    assert config["toolchains"][config["targets"]["mine"]["toolchain"]]["run"] == "ssh"
    assert "mine_kit" in last


def test_the_advice_needs_no_heavy_library():
    code = "import sys, edgekiln.devices.tensorrt.toolchain; print({'numpy', 'onnx', 'jinja2'} & set(sys.modules))"
    assert kits.succeeds(sys.executable, "-c", code) == "set()\n"


def test_two_orin_modules_have_two_identities_and_selftest_tells_them_apart(tmp_path, machine):
    kit, nx = kits.make_kit(tmp_path / "kit", "jetson-orin"), machine("orin")
    agx = nx | {"MOCK_MULTIPROCESSORS": "16"}
    assert kits.succeeds(kit / "compile", "--identity", env=nx) != kits.succeeds(kit / "compile", "--identity", env=agx)
    kits.succeeds(kit / "compile", env=agx)
    assert "tuned for 16 multiprocessors" in kits.run(kit / "selftest", env=nx).stderr
    assert "JetPack 5.1 or later" in (kit / "README.md").read_text()


def test_a_driver_that_is_too_old_is_named_with_the_wheel_that_suits_it(tmp_path, machine):
    kit = kits.make_kit(tmp_path / "kit", "nvidia-gpu")
    message = kits.fails(kit / "compile", env=machine("desktop", fault="old-driver"))
    assert "error: 35" in message and "pip install tensorrt-cu" in message


def test_a_thor_builds_and_an_orin_nano_is_told_that_it_is_no_jetson_nano(tmp_path, machine):
    thor = machine("desktop", gpu="NVIDIA Thor", capability="11.0")
    kits.succeeds(kits.make_kit(tmp_path / "thor", "jetson-thor") / "compile", env=thor)
    nano = kits.make_kit(tmp_path / "nano", "jetson-nano")
    assert "An Orin Nano is a `jetson-orin`" in kits.fails(nano / "compile", env=machine("orin"))
    assert "For an Orin Nano, use jetson-orin" in (nano / "README.md").read_text()


def test_deepstream_scales_as_the_gate_did_and_gets_no_config_that_cannot_work(tmp_path):
    kit = kits.make_kit(tmp_path / "kit", "jetson-orin", outputs="boxes")
    assert "scaling-filter=1" in (kit / "config_infer_primary.txt").read_text()
    batched = kits.make_kit(tmp_path / "batched", "jetson-orin", outputs="boxes", batch=[2, 2, 4])
    assert not (batched / "config_infer_primary.txt").exists()
