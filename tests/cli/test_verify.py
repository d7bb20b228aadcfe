import io
import json
import subprocess
import sys
import tarfile
import tempfile

import pytest

from edgekiln import __version__
from edgekiln.runtime.bundle.checksums import file_digest, read_checksums, write_checksums
from edgekiln.runtime.bundle.manifest import FORMAT, STATEMENT, read_manifest, seal
from tests.support.command import ONNX_BUNDLE, edgekiln, reseal, step, unpack


@pytest.fixture
def bundle(tmp_path):
    return unpack(ONNX_BUNDLE, tmp_path / "[bold]é x")


def faults(path):
    said = edgekiln("verify", path, "--json")
    assert said.status == (not said.json["intact"])
    return {(fault["kind"], fault["file"]) for fault in said.json["faults"]}


def test_the_command_starts_without_heavy_libraries():
    command = [sys.executable, "-X", "importtime", "-m", "edgekiln", "--version"]
    result = subprocess.run(command, capture_output=True, text=True, check=True)
    imported = {line.split("|")[-1].strip() for line in result.stderr.splitlines()}
    assert result.stdout == f"edgekiln {__version__}\n" and "typer" in imported
    assert not imported & {"numpy", "cv2", "onnx", "snakemake", "requests"}


@pytest.mark.parametrize("name", ["inspect", "detect", "verify", "diff", "reproduce", "deploy", "cache"])
def test_every_command_has_help(name):
    assert name in edgekiln("--help").out and "--json" in edgekiln(name, "--help").out


def test_finds_changed_missing_and_extra_files(bundle):
    assert faults(bundle) == set()
    (bundle / "labels.txt").write_text("other")
    (bundle / "detect").unlink()
    (bundle / "runtime/[red]\x1b.py").touch()
    assert faults(bundle) == {("changed", "labels.txt"), ("missing", "detect"), ("extra", "runtime/[red]\x1b.py")}
    assert "extra: runtime/[red]\\x1b.py" in edgekiln("verify", bundle).out


def test_rewriting_one_list_of_digests_does_not_hide_a_change(bundle):
    model = bundle / "tiny_onnx.onnx"
    model.write_bytes(b"another")
    write_checksums(bundle, read_checksums(bundle) | {model.name: file_digest(model)})
    assert "SHA256SUMS and manifest.json give different" in edgekiln("verify", bundle).out
    seal(bundle, read_manifest(bundle))
    assert f"{STATEMENT} and manifest.json give different" in edgekiln("verify", bundle).out


def test_a_link_is_not_a_file(bundle, tmp_path):
    (bundle / "labels.txt").rename(tmp_path / "labels.txt")
    (bundle / "labels.txt").symlink_to(tmp_path / "labels.txt")
    (bundle / "more").symlink_to(tmp_path / "nowhere")
    assert faults(bundle) == {("changed", "labels.txt"), ("extra", "more")}


@pytest.mark.parametrize("name", ["manifest.json", "SHA256SUMS", STATEMENT])
def test_a_lost_or_garbled_index_is_a_fault(bundle, name):
    (bundle / name).write_bytes(b"\xff[")
    assert ("unreadable", name) in faults(bundle)
    (bundle / name).unlink()
    assert ("missing", name) in faults(bundle)


@pytest.mark.parametrize(
    "edit",
    [
        lambda manifest: manifest.update(files=[]),
        lambda manifest: manifest.update(target="../x"),
        lambda manifest: manifest.update(model_file="../x.onnx"),
        lambda manifest: manifest.update(detector={}),
        lambda manifest: manifest.update(format=FORMAT + 1),
        lambda manifest: step(manifest, "select_pictures")["facts"].update(pictures={"../x.png": "0" * 64}),
    ],
)
def test_a_manifest_of_another_shape_is_a_message(bundle, edit):
    manifest = read_manifest(bundle)
    edit(manifest)
    (bundle / "manifest.json").write_text(json.dumps(manifest))
    write_checksums(bundle, read_checksums(bundle) | {"manifest.json": file_digest(bundle / "manifest.json")})
    assert faults(bundle) == {("unreadable", "manifest.json")}
    assert edgekiln("inspect", bundle).status == 1


def test_runs_none_of_the_bundles_code(bundle, tmp_path):
    for module in bundle.glob("runtime/**/*.py"):
        module.write_text(f"open({str(tmp_path / 'ran')!r}, 'w')")
    assert faults(reseal(bundle)) == set() and not (tmp_path / "ran").exists()


def archive_with(bundle, path, name, **fields):
    info = tarfile.TarInfo(name)
    for field, value in fields.items():
        setattr(info, field, value)
    with tarfile.open(path, "w:gz") as archive:
        archive.add(bundle, "b")
        archive.addfile(info, io.BytesIO())
    return path


@pytest.mark.parametrize("name", ["../out", "../../../out", "{tmp}/out", "b/link", "b/labels.txt"])
def test_nothing_in_an_archive_is_written_outside_the_scratch_folder(bundle, tmp_path, monkeypatch, name):
    fields = {"type": tarfile.SYMTYPE, "linkname": str(tmp_path)} if name == "b/link" else {}
    archive = archive_with(bundle, tmp_path / "a.tar.gz", name.format(tmp=tmp_path), **fields)
    (tmp_path / "scratch").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path / "scratch"))
    before = set(tmp_path.rglob("*"))
    said = edgekiln("verify", archive)
    assert said.status == 1 and "a.tar.gz" in said.err and set(tmp_path.rglob("*")) == before


def test_a_file_beside_the_bundle_in_its_archive_is_extra(bundle, tmp_path):
    assert faults(archive_with(bundle, tmp_path / "a.tar.gz", "stray")) == {("extra", "stray")}


def test_what_is_no_bundle_is_named(bundle, tmp_path):
    (tmp_path / "cut.tar.gz").write_bytes(ONNX_BUNDLE.read_bytes()[:5000])
    assert "cut short" in edgekiln("verify", tmp_path / "cut.tar.gz").err
    assert f"Did you mean {bundle}?" in edgekiln("verify", bundle.parent).err
    assert "does not exist" in edgekiln("verify", tmp_path / "none").err


@pytest.mark.parametrize(
    ("url", "expected"),
    [("ftp://example.org/best.weights", set()), ("file:///models/best.weights", {("unreadable", "manifest.json")})],
)
def test_a_source_may_be_on_an_ftp_server_but_not_on_this_machine(bundle, url, expected):
    def edit(manifest):
        (model,) = manifest["provenance"]["config"]["models"].values()
        model["weights"] = {"urls": [url]}

    assert faults(reseal(bundle, edit)) == expected
