"""What every kit holds: checksums, the manifest, and the programs' launchers."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from edgekiln import runtime
from edgekiln.errors import KilnError
from edgekiln.runtime.bundle import checksums
from edgekiln.runtime.bundle.manifest import read_manifest
from tests.support import kits, needs, tensorrt
from tests.support.pythons import python36, python_with


@pytest.fixture
def bundle(tmp_path):
    return kits.make_kit(tmp_path / "a bundle")


def test_sha256sum_accepts_a_bundle_and_every_file_is_listed(bundle):
    subprocess.run(["sha256sum", "--check", "--strict", "--quiet", "SHA256SUMS"], cwd=bundle, check=True)
    assert checksums.compare(bundle) == ([], [], [])
    manifest = read_manifest(bundle)
    assert manifest["kind"] == "bundle"
    assert {"shapes.onnx", "labels.txt", "README.md", "detect", "selftest"} < set(manifest["files"])
    assert not (bundle / "compile").exists()


def test_a_kit_is_the_same_wherever_it_is_made(tmp_path):
    first, second = (kits.make_kit(tmp_path / name, "jetson-orin", "fp16", outputs="boxes") for name in "ab")
    assert kits.snapshot(first) == kits.snapshot(second)
    assert sum(path.stat().st_size for path in (first / "known").iterdir()) < 300_000


def test_changed_missing_and_extra_files_are_told_apart(bundle):
    (bundle / "labels.txt").write_text("other\n")
    (bundle / "README.md").unlink()
    (bundle / "mine.jpg").touch()
    assert checksums.compare(bundle) == (["labels.txt"], ["README.md"], ["mine.jpg"])
    message = kits.fails(bundle / "selftest")
    assert "changed: labels.txt\n  missing: README.md\nUnpack" in message
    with pytest.raises(KilnError, match=r"extra: mine\.jpg"):
        checksums.require_intact(bundle, allow_extra=False)


@pytest.mark.parametrize("text", ["", "nonsense\n", f"{'0' * 64}  ../outside\n", f"{'0' * 64}  /outside\n"])
def test_a_broken_list_of_checksums_is_refused(tmp_path, text):
    (tmp_path / "SHA256SUMS").write_text(text)
    with pytest.raises(KilnError, match="line 1, is not a checksum"):
        checksums.compare(tmp_path)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (None, "Is .* an unpacked kit or bundle"),
        ("{", "is not JSON"),
        ("[]", "has no format number"),
        (json.dumps({"format": 3}), "has format 3, but this edgekiln reads formats up to 2"),
        (json.dumps({"format": 1}), "lacks kind, target"),
    ],
)
def test_a_manifest_that_cannot_be_used_says_why(tmp_path, text, message):
    if text:
        (tmp_path / "manifest.json").write_text(text)
    with pytest.raises(KilnError, match=message):
        read_manifest(tmp_path)


def test_programs_run_through_links_from_anywhere_and_leave_nothing(bundle, tmp_path):
    (bundle / "drawn.jpg").touch()
    before = kits.snapshot(bundle)
    elsewhere = tmp_path / "elsewhere"
    (elsewhere / "runtime").mkdir(parents=True)
    for module in ("runtime/__init__.py", "numpy.py"):
        (elsewhere / module).write_text("raise SystemExit('the wrong module')")
    (elsewhere / "first").symlink_to("../a bundle/selftest")
    (elsewhere / "second").symlink_to("first")
    assert "ignored 1 " in kits.succeeds("./second", cwd=elsewhere)
    assert kits.snapshot(bundle) == before


def test_a_missing_python_or_library_is_named(bundle):
    assert "set PYTHON" in kits.fails(bundle / "detect", env={"PYTHON": "no-such-python"})
    assert "pip install numpy" in kits.fails(bundle / "selftest", env=tensorrt.real_rtx())
    numpy_only = python_with("3.6", "numpy==1.19.5")
    assert "apt install python3-opencv" in kits.fails(bundle / "detect", env={"PYTHON": numpy_only})
    assert "pip install onnxruntime" in kits.fails(bundle / "selftest", env={"PYTHON": python36()})


@pytest.mark.parametrize("python", [python36, tensorrt.nano_python, lambda: sys.executable])
def test_every_runtime_module_imports_on_its_own(python, tmp_path):
    shutil.copytree(Path(runtime.__file__).parent, tmp_path / "runtime", ignore=shutil.ignore_patterns("__pycache__"))
    modules = [".".join(path.relative_to(tmp_path).with_suffix("").parts) for path in tmp_path.rglob("[a-z]*.py")]
    assert "runtime.backends.vitis.run" in modules
    code = f"import sys, {', '.join(modules)}; print('edgekiln' in sys.modules)"
    assert kits.succeeds(python(), "-c", code, cwd=tmp_path) == "False\n"


@pytest.mark.parametrize(("device", "backend"), [("onnx", "onnxruntime"), ("jetson-orin", "tensorrt")])
def test_a_kit_holds_its_own_back_end_alone_and_the_licence(tmp_path, device, backend):
    kit = kits.make_kit(tmp_path / "kit", device)
    assert [path.name for path in (kit / "runtime/backends").iterdir() if path.is_dir()] == [backend]
    assert (kit / "runtime/LICENSE").read_bytes() == (needs.ROOT / "LICENSE").read_bytes()
