"""Every release must still read what earlier ones wrote. See README.md."""

import json
import os
import re
import subprocess
import sys
import tarfile
from pathlib import Path

import numpy as np
import pytest

from edgekiln.runtime.bundle.checksums import file_digest
from edgekiln.runtime.bundle.known import read_answer
from edgekiln.runtime.bundle.manifest import FORMAT
from edgekiln.runtime.tasks.spec import Spec
from edgekiln.store.pins import pinned
from edgekiln.store.publish import read_latest
from tests.support.command import edgekiln, unpack
from tests.support.networks import write_seeded_weights
from tests.support.projects import BIN, Project

HERE = Path(__file__).parent
FORMATS = sorted(HERE.glob("format*/"))
ARCHIVES = sorted(HERE.glob("format*/*.tar.gz"))
every_format = pytest.mark.parametrize("folder", FORMATS, ids=lambda path: path.name)
every_archive = pytest.mark.parametrize("archive", ARCHIVES, ids=lambda path: f"{path.parent.name}/{path.name}")


def test_every_format_so_far_has_its_fixtures():
    assert {folder.name for folder in FORMATS} == {f"format{number + 1}" for number in range(FORMAT)}
    assert len(ARCHIVES) == 3 * FORMAT


@every_archive
def test_it_is_verified_inspected_and_compared(archive):
    assert edgekiln("verify", archive).status == 0
    assert archive.name.split(".")[0].removesuffix("_kit") in edgekiln("inspect", archive).out
    assert [edgekiln("diff", archive, other).status for other in ARCHIVES] == [other != archive for other in ARCHIVES]


@every_archive
def test_todays_detect_finds_what_its_known_answer_says(archive, tmp_path):
    folder = unpack(archive, tmp_path)
    spec = Spec.from_json(json.loads((folder / "manifest.json").read_text())["detector"])
    known = max(read_answer(folder, spec).candidates, key=lambda box: box.score)
    result = edgekiln("detect", archive, folder / "known/picture.png", "--threshold", 0.01, "--json")
    best, box = result.json["detections"][0], known.box
    if spec.clip:  # the known boxes are not clipped
        low, high = np.clip([box[:2], np.add(box[:2], box[2:])], 0, [spec.width, spec.height])
        box = [*low, *(high - low)]
    assert best["class_id"] == known.class_id
    np.testing.assert_allclose([best["score"], *best["box"]], [known.score, *box], atol=0.02)


@every_format
def test_the_onnx_bundle_passes_its_own_selftest(folder, tmp_path):
    selftest = unpack(folder / "tiny_onnx.tar.gz", tmp_path) / "selftest"
    subprocess.run([selftest], env=os.environ | {"PYTHON": sys.executable}, check=True)


@pytest.mark.slow
@every_format
def test_the_onnx_file_is_made_again_from_its_manifest(folder, tmp_path):
    """The later steps run the network, and their last digits follow the CPU, so they are not asked to be the same."""
    project = Project(tmp_path / "inputs")
    write_seeded_weights(HERE / "tiny.cfg", project.folder / "tiny.weights")
    command = [BIN / "edgekiln", "reproduce", folder / "tiny_onnx.tar.gz", "--from", ".", "--from", HERE, "--json"]
    result = subprocess.run(command, cwd=project.folder, env=project.environment(), capture_output=True, check=False)
    assert result.returncode in (0, 1), result.stderr
    reading = "read_darknet" if folder.name == "format1" else "read_onnx"
    assert {reading, "export_onnx", "select_pictures (evaluation)"} <= set(json.loads(result.stdout)["same"])


@every_format
def test_the_lock_file_and_the_published_pointer_are_read(folder):
    manifest = edgekiln("inspect", folder / "tiny_onnx.tar.gz", "--json").json["manifest"]
    kind = "weights" if folder.name == "format1" else "onnx"
    source = manifest["provenance"]["steps"][0]["inputs"][kind]
    assert pinned(folder / "edgekiln.lock", [f"https://example.org/tiny.{kind}"]) == source
    latest = read_latest(str(folder / "published"), "tiny_onnx")
    assert (latest.sha256, latest.summary["device"]) == (file_digest(folder / "tiny_onnx.tar.gz"), "onnx")


@every_archive
def test_it_is_small_and_holds_no_path_of_the_machine_that_made_it(archive):
    assert archive.stat().st_size < 150_000
    with tarfile.open(archive) as opened:
        for member in filter(tarfile.TarInfo.isfile, opened):
            content = opened.extractfile(member).read()
            assert not re.search(rb"(?<![\w.])/(home|root|tmp|work|Users)/\w", content), member.name
