"""A DPU kit's own `compile`, against the mock of vai_c, in each way that the real tool fails."""

import hashlib
import json
import os
import shutil
import subprocess
import sys

import pytest

from edgekiln.devices.vitis.toolchain import IMAGES, how_to_get
from edgekiln.errors import KilnError
from edgekiln.formats.graphdef.protos import to_bytes
from edgekiln.formats.graphdef.writer import to_graphdef
from edgekiln.runtime.backends.vitis.xmodel import read_xmodel
from edgekiln.runtime.bundle.checksums import file_digest, list_files, require_intact
from edgekiln.runtime.bundle.manifest import read_manifest
from edgekiln.toolchains.local import Local
from tests.support import dpu_kits, needs, vitis
from tests.support.pythons import python36


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    return dpu_kits.demo_kit(tmp_path_factory.mktemp("original"))


@pytest.fixture
def kit(original, tmp_path):
    return shutil.copytree(original, tmp_path / "a kit's $copy é")


def contents(folder):
    return {name: file_digest(folder / name) for name in [*list_files(folder), "SHA256SUMS"]}


def test_a_kit_becomes_a_bundle(kit, original):
    result = dpu_kits.compile_kit(kit)
    assert result.returncode == 0, result.stderr
    assert "DPU subgraph number 1" in result.stdout
    require_intact(kit, allow_extra=False)
    assert set(list_files(kit)) - set(list_files(original)) == {"shapes.xmodel", "meta.json", "md5sum.txt"}
    assert (kit / "md5sum.txt").read_text() == hashlib.md5((kit / "shapes.xmodel").read_bytes()).hexdigest() + "\n"
    assert json.loads((kit / "meta.json").read_text())["filename"] == "shapes.xmodel"
    manifest = read_manifest(kit)
    assert (manifest["kind"], manifest["compiled"]["file"]) == ("bundle", "shapes.xmodel")
    assert manifest["compiled"]["checked"]["cpu_ops"] == ["fix2float"]
    assert "copy" not in json.dumps(manifest["compiled"])
    listing = subprocess.check_output(
        [needs.program("xir", "libxir-utils"), "subgraph", kit / "shapes.xmodel"], text=True
    )
    assert listing.count("[device=DPU,fingerprint=0x101000016010407") == 1

    assert dpu_kits.compile_kit(kit).returncode == 0
    again = read_manifest(kit)  # The file records its scratch folder, and the digest does not.
    assert again["compiled"] == manifest["compiled"] and again["files"] != manifest["files"]


def test_in_amds_image_it_finds_the_environment_and_its_python36(kit, tmp_path):
    env = {"PATH": str(tmp_path / "bin"), "VAI_ROOT": str(vitis.amd_image(tmp_path / "vitis ai", python36()))}
    (tmp_path / "bin").mkdir()
    (tmp_path / "bin/dirname").symlink_to(shutil.which("dirname"))
    assert dpu_kits.run(kit / "compile", "--identity", env=env).stdout.endswith(" xcompiler-2.5.0-py36_1\n")
    result = dpu_kits.run(kit / "compile", env=env)
    assert result.returncode == 0, result.stderr
    assert read_manifest(kit)["compiled"]["digest"] == read_xmodel(kit / "shapes.xmodel").digest


@pytest.mark.parametrize(
    ("fault", "phrases"),
    [
        ("cpu-fallback", ["has 2 DPU subgraphs", "vai_c said:", "has been assigned to CPU: [DPU does not support"]),
        ("cpu-tail", ["has 1 DPU subgraph;", "left to the CPU"]),
        ("other-fingerprint", ["fingerprint 0x101000056010407", "has 0x101000016010407"]),
        ("no-output", ["exited with 0, but wrote no xmodel"]),
        ("fatal", ["wrote no xmodel", "XCOM_DATA_OUTRANGE"]),
        ("cut-off", ["left its files unfinished"]),
        ("crash", ["was ended by signal 9", "Check failure"]),
    ],
)
def test_a_failure_gives_its_cause_and_leaves_the_kit(kit, original, fault, phrases):
    result = dpu_kits.compile_kit(kit, VAI_C_MOCK_FAULT=fault)
    assert result.returncode == 1 and "Traceback" not in result.stderr
    assert [phrase for phrase in phrases if phrase not in result.stderr] == []
    assert contents(kit) == contents(original)


def test_an_old_xmodel_never_passes_for_a_new_one(kit):
    dpu_kits.compile_kit(kit)
    before = contents(kit)
    assert "wrote no xmodel" in dpu_kits.compile_kit(kit, VAI_C_MOCK_FAULT="no-output").stderr
    assert contents(kit) == before


def test_a_hung_compiler_is_stopped(kit, tmp_path, monkeypatch):
    monkeypatch.setenv("VAI_C_MOCK_FAULT", "hang")
    with pytest.raises(KilnError, match="did not finish within 2 s"):
        Local(vitis.tools_path(tmp_path / "tools")).run(kit, ["./compile"], timeout=2)
    require_intact(kit)
    assert read_manifest(kit)["kind"] == "kit"


def test_stopping_it_by_hand_stops_the_compiler_and_cleans_up(kit, original, tmp_path):
    env = os.environ | {"PATH": vitis.tools_path(tmp_path / "tools"), "VAI_C_MOCK_FAULT": "hang"}
    with subprocess.Popen([kit / "compile"], env=env, stdout=subprocess.PIPE, text=True) as process:
        assert any("working" in line for line in process.stdout)
        process.terminate()
        assert process.wait(120) == 143
    assert contents(kit) == contents(original)


@pytest.mark.parametrize("arguments", [[], ["--identity"]])
def test_without_the_tool_it_says_how_to_get_it(kit, tmp_path, arguments):
    result = dpu_kits.compile_kit(kit, *arguments, PATH=os.defpath, VAI_ROOT=str(tmp_path))
    assert result.returncode == 1
    assert "There is no vai_c_tensorflow" in result.stderr and f"{IMAGES[0]} ./compile" in result.stderr


def test_a_python_without_protobuf_is_refused_before_compiling(kit, tmp_path):
    (tmp_path / "bare").write_text(f'#!/bin/sh\nexec "{sys.executable}" -S "$@"\n')
    (tmp_path / "bare").chmod(0o755)
    result = dpu_kits.compile_kit(kit, PYTHON=str(tmp_path / "bare"), VAI_C_MOCK_CALLS=str(tmp_path / "calls"))
    assert "pip install protobuf" in result.stderr and not (tmp_path / "calls").exists()
    dpu_kits.compile_kit(kit, VAI_C_MOCK_CALLS=str(tmp_path / "calls"))
    assert "--frozen_pb" in json.loads((tmp_path / "calls").read_text())


def test_planning_can_name_the_tools_with_no_library():
    code = "from edgekiln.devices.vitis.toolchain import how_to_get; print(how_to_get())"
    output = subprocess.check_output([sys.executable, "-SBc", code], cwd=needs.ROOT / "scripts", text=True)
    assert output.strip() == how_to_get() and "licence" in output and f"docker pull {IMAGES[0]}" in output


def test_the_mock_refuses_what_the_real_tool_does(kit, tmp_path):
    def vai_c(*arguments):
        command = [vitis.tools_bin(tmp_path / "tools") / "vai_c_tensorflow", "-o", tmp_path / "out", *arguments]
        result = subprocess.run(command, cwd=kit, capture_output=True, text=True)
        assert not (tmp_path / "out").exists()
        return result.returncode, (result.stdout + result.stderr).splitlines()[-1]

    (kit / "float.pb").write_bytes(to_bytes(to_graphdef(dpu_kits.demo_model())))
    status, message = vai_c("-f", "float.pb", "-a", "arch.json")
    assert status == 1 and "Not found weights" in message
    assert vai_c("-f", "quantize_eval_model.pb", "-a", "absent.json") == (
        0,
        "[ERROR] Cannot read the arch file absent.json",
    )
    assert "'.pb'" in vai_c("-f", "labels.txt", "-a", "arch.json")[1]
    assert "NameError" in vai_c("-f", "quantize_eval_model.pb", "-a", "arch.json", "-e", "{input_shape: 1}")[1]


@pytest.mark.hardware
def test_with_the_real_compiler(kit):
    """Run this where vai_c_tensorflow is installed."""
    result = subprocess.run([kit / "compile"], capture_output=True, text=True)
    assert result.returncode == 0, result.stdout + result.stderr
    assert "mock" not in read_manifest(kit)["compiled"]["version"]
