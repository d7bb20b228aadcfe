import hashlib
import shutil
import subprocess
import zipfile

import pytest

from edgekiln.bundles.reproduction import origin
from edgekiln.bundles.reproduction.finder import Finder
from edgekiln.bundles.reproduction.pictures import gather_dataset
from edgekiln.bundles.reproduction.stages import compare_compiled, compare_kits, compare_steps
from edgekiln.datasets.shapes import write_scenes
from edgekiln.errors import KilnError
from edgekiln.records.steps import SelectPictures
from edgekiln.runtime.bundle.checksums import file_digest
from edgekiln.runtime.bundle.manifest import read_manifest
from edgekiln.steps.common.runner import Step
from edgekiln.steps.select_pictures import select_pictures
from tests.support import http_server, needs
from tests.support.command import ONNX_BUNDLE, unpack

CONTENT = b"the weights"
DIGEST = hashlib.sha256(CONTENT).hexdigest()


@pytest.fixture(autouse=True)
def machine(tmp_path, monkeypatch):
    monkeypatch.setenv("EDGEKILN_CACHE", str(tmp_path / "cache"))
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.delenv("EDGEKILN_MIRROR", raising=False)
    (tmp_path / "given").mkdir()


def finder(tmp_path):
    return Finder([tmp_path / "given"], tmp_path / "scratch")


def test_a_file_goes_by_its_digest_and_not_its_name(tmp_path):
    (tmp_path / "given/best.weights").write_bytes(b"trained again since")
    with pytest.raises(KilnError, match=f"best.weights .sha256 {DIGEST}. was not found"):
        finder(tmp_path).source(DIGEST, {"path": "best.weights"})
    (tmp_path / "given/backup").write_bytes(CONTENT)
    assert finder(tmp_path).source(DIGEST, {"path": "best.weights"}).read_bytes() == CONTENT


@pytest.mark.parametrize("member", [None, "a/best.weights"])
def test_a_file_comes_from_its_url_and_then_from_the_cache(tmp_path, member):
    with zipfile.ZipFile(tmp_path / "a.zip", "w") as archive:
        archive.writestr("a/best.weights", CONTENT)
    with http_server.serving() as server:
        content = (tmp_path / "a.zip").read_bytes() if member else CONTENT
        recorded = {"urls": [server.add("/file", http_server.file(content))], "member": member}
        assert finder(tmp_path).source(DIGEST, recorded).read_bytes() == CONTENT
    shutil.rmtree(tmp_path / "scratch")
    assert finder(tmp_path).source(DIGEST, recorded).read_bytes() == CONTENT


def test_pictures_and_labels_come_out_of_their_archive(tmp_path):
    write_scenes(tmp_path / "scenes", 3, seed=1)
    archive = tmp_path / "given/renamed.zip"
    shutil.make_archive(archive.with_suffix(""), "zip", tmp_path, "scenes")
    step = Step(tmp_path, tmp_path)
    shown = {"images": "", "labels": ""}
    select_pictures(
        step, SelectPictures(images=archive, use="evaluation", count=2, skip=1, labels=archive, shown=shown)
    )
    record = {
        "settings": {"use": "evaluation"},
        "inputs": dict.fromkeys(("images", "labels"), file_digest(archive)),
        "outputs": {"pictures.zip": file_digest(tmp_path / "pictures.zip")},
        "facts": step.facts,
    }
    recorded = {key: {"path": "set.zip"} for key in ("images", "labels")}
    dataset = gather_dataset(record, recorded, finder(tmp_path), tmp_path / "out")
    assert dataset["labels"] == {"path": str(archive)}
    assert sorted(file.name for file in (tmp_path / "out/scenes").iterdir()) == ["00001.png", "00002.png"]


@pytest.mark.parametrize(
    ("change", "why"),
    [
        ({"inputs": {"weights": "b"}}, "input weights: a -> b"),
        ({"settings": {"size": 2}}, "setting size: 1 -> 2"),
        ({"code": "b"}, "code digest: a -> b"),
        ({"environment": {"sha256": "b"}}, "environment sha256: a -> b"),
        ({"vendor_tool": "b"}, "tool version: (none) -> b"),
        ({}, "floating point"),
    ],
)
def test_why_a_stage_differs(change, why):
    before = {"step": "s", "inputs": {"weights": "a"}, "settings": {"size": 1}, "code": "a", "outputs": {"file": "a"}}
    before["environment"] = {"sha256": "a"}
    assert compare_steps({"s": before}, {"s": before | change}, ()) is None
    (found,) = compare_steps({"s": before}, {"s": before | change | {"outputs": {"file": "b"}}}, ()).why
    assert why in found


def test_a_file_that_only_assembly_makes_is_compared_too(tmp_path):
    original = read_manifest(unpack(ONNX_BUNDLE, tmp_path))
    left_out = {"check_file"}
    for name, differs in [
        ("detect", True),
        ("runtime/known.py", True),
        ("unknown_birds.onnx", True),
        ("known/answer.json", False),
        ("Unity/known_input.bytes", False),
    ]:
        rebuilt = original | {"files": original["files"] | {name: "0" * 64}}
        assert name in compare_kits(original, rebuilt, ()).what[0]
        assert bool(compare_kits(original, rebuilt, left_out)) == differs


def test_an_engine_goes_by_its_inputs():
    engine = {"file": "a.engine", "tool": "TensorRT", "version": "8.2", "flags": ["FP16"], "gpu": {"name": "Nano"}}
    assert compare_compiled({"compiled": engine, "files": 1}, {"compiled": engine, "files": 2}) is None
    other = engine | {"gpu": {"name": "Orin"}}
    assert compare_compiled({"compiled": engine}, {"compiled": other}).why == ["compiler's gpu.name: Nano -> Orin"]


@pytest.mark.parametrize(
    ("remote", "address"),
    [
        (None, "file://{root}"),
        ("https://me:secret@example.org/kiln.git", "https://example.org/kiln.git"),
        ("git@example.org:team/kiln.git", "ssh://git@example.org/team/kiln.git"),
    ],
)
def test_the_install_command_uses_the_checkouts_origin(tmp_path, remote, address):
    git = [needs.program("git", "git"), "-C", tmp_path]
    subprocess.run([*git, "init", "-q"], check=True)
    if remote:
        subprocess.run([*git, "remote", "add", "origin", remote], check=True)
    command = origin.install_command({"version": "1", "commit": "abc"}, tmp_path)
    assert command == f"pip install git+{address.format(root=tmp_path)}@abc"


def test_with_no_origin_the_install_command_has_a_placeholder(tmp_path, monkeypatch):
    monkeypatch.setattr(origin, "_of_installed_copy", lambda: None)
    assert origin.PLACEHOLDER in origin.install_command({"version": "1", "commit": "abc"}, tmp_path)
    assert "wheel of edgekiln 1" in origin.install_command({"version": "1", "commit": None}, tmp_path)
