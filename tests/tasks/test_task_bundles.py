"""The bundles of a classifier and of other image models, against the user's own file in onnxruntime."""

import json
import re
import subprocess
from contextlib import chdir

import cv2
import numpy as np
import onnx
import pytest

from edgekiln.errors import KilnError
from edgekiln.formats.onnx.session import onnx_network
from edgekiln.plan.ending import end_build
from edgekiln.runtime.programs import selftest
from tests.support import image_models, kits, steps
from tests.support.command import edgekiln
from tests.support.pythons import python36

# The programs in Python 3.6, which has no onnxruntime here, with the known answer as the network's outputs.
REPLAY = """
import sys
import numpy as np
from pathlib import Path
sys.path.insert(0, sys.argv[1])
from runtime.programs import detect, selftest
with np.load(sys.argv[2]) as stored:
    outputs = [stored["arr_%d" % index] for index in range(len(stored.files))]
detect.open_backend = selftest.open_backend = lambda *_: lambda pixels: outputs
selftest.main(Path(sys.argv[1]), [])
detect.main(Path(sys.argv[1]), sys.argv[3:])
"""


def bundle(project, target):
    return project.artifact(f"{target}/bundle")


def original(project, model, picture):
    return image_models.run_original(onnx.load(project.folder / f"{model}.onnx"), cv2.imread(str(picture)))


def shipped_network(project, target):
    return onnx_network(onnx.load(bundle(project, target) / f"{target}.onnx"))


@pytest.mark.parametrize("model", ["maps", "cells"])
def test_detect_writes_the_users_own_outputs(project, model, tmp_path):
    pictures = sorted(project.folder.glob("photos/*.png"))[:3]
    kits.succeeds(bundle(project, model) / "detect", *pictures, "-o", tmp_path / "out")
    assert sorted(path.name for path in (tmp_path / "out").iterdir()) == [f"{each.stem}.npz" for each in pictures]
    for picture in pictures:
        expected = original(project, model, picture)
        with np.load(tmp_path / "out" / f"{picture.stem}.npz") as written:
            assert written.files == list(expected)
            for name, values in expected.items():
                np.testing.assert_allclose(written[name], values, atol=1e-5, strict=True)


def test_a_line_of_json_has_the_classes_best_first(project):
    picture = project.folder / "tints/red/030.png"
    (scores,) = original(project, "colours", picture)["scores"]
    labels = list(image_models.COLOURS)
    expected = [
        {"class_id": index, "label": labels[index], "score": pytest.approx(scores[index], abs=1e-4)}
        for index in np.argsort(-scores)
    ]
    assert json.loads(kits.succeeds(bundle(project, "colours") / "detect", picture, "--json"))["classes"] == expected
    assert edgekiln("detect", bundle(project, "colours"), picture, "--json", "--top", 1).json["classes"] == expected[:1]


@pytest.mark.parametrize(
    ("target", "options", "message"),
    [
        ("maps", ["--threshold", "0.5"], "--threshold means nothing for this model"),
        ("maps", ["-o", "drawn.jpg"], "cannot hold this model's tensors"),
        ("colours", ["--nms", "0.5"], "--nms means nothing for this model"),
        ("colours", ["--top", "0"], "must be 1 or more"),
    ],
)
def test_an_option_of_another_task_is_refused(project, target, options, message):
    said = edgekiln("detect", bundle(project, target), project.folder / "photos", *options)
    assert said.status == 1 and message in said.err


@pytest.mark.parametrize("target", ["maps", "maps_int8", "cells", "colours", "colours_int8"])
def test_selftest_passes_and_fails_on_swapped_colours(project, target, monkeypatch):
    selftest.main(bundle(project, target), [])
    network = shipped_network(project, target)
    monkeypatch.setattr(selftest, "open_backend", lambda *_: lambda pixels: network(pixels[:, :, [1, 2, 0]]))
    with pytest.raises(KilnError, match="computes the model differently"):
        selftest.main(bundle(project, target), [])


@pytest.mark.parametrize(("target", "key"), [("maps", "outputs"), ("cells", "outputs"), ("colours", "classes")])
def test_the_programs_run_on_python_3_6(project, target, key, tmp_path):
    picture = bundle(project, target) / "known/picture.png"
    np.savez(tmp_path / "known.npz", *shipped_network(project, target)(cv2.imread(str(picture))[:, :, ::-1]))
    arguments = [bundle(project, target), tmp_path / "known.npz", picture, "--json", "-o", tmp_path / "out"]
    said = subprocess.check_output([python36(), "-B", "-c", REPLAY, *arguments], text=True).splitlines()
    assert "passed its selftest" in said[-2] and json.loads(said[-1])[key]


def test_the_gates_top_1_is_the_originals(project):
    pictures = list(project.folder.glob("tints/*/*.png"))
    best = [list(image_models.COLOURS)[original(project, "colours", each)["scores"].argmax()] for each in pictures]
    top1 = 100 * np.mean([label == each.parent.name for label, each in zip(best, pictures, strict=True)])
    assert project.manifest("colours", "bundle")["accuracy"]["shipped"]["top1"] == pytest.approx(top1, abs=0.01)
    assert f"top-1 accuracy is {top1:.2f}" in (bundle(project, "colours") / "README.md").read_text()


def test_the_licence_stays_text_wherever_it_is_shown(project):
    licence, folder = "AGPL-3.0 `<b>` # [x](y)", bundle(project, "maps")
    assert project.manifest("maps", "bundle")["model"]["license"] == licence
    assert f"states this licence: `` {licence} ``\n" in (folder / "README.md").read_text()
    assert "AGPL-3.0 `&lt;b&gt;`" in (folder / "report.html").read_text()
    assert licence in edgekiln("inspect", folder).out


@pytest.mark.parametrize(
    ("target", "shown", "images"),
    [("maps_int8", "Agreement by output", 4 * 10), ("colours_int8", "Accuracy by class", 9), ("cells", "no maps", 1)],
)
def test_a_report_and_a_readme_speak_of_their_own_task(project, target, shown, images):
    page = project.artifact(f"{target}/report.html").read_text()
    assert shown in page and page.count("<img ") == images
    text = re.sub("<style>.*</style>", "", page, flags=re.DOTALL) + (bundle(project, target) / "README.md").read_text()
    assert not re.search(r"AP50|boxes|detections(?!\.json)|(?<!text-)anchor|\bcfg\b", text)
    assert "<img " not in (bundle(project, target) / "report.html").read_text()


def test_verify_inspect_and_diff_know_the_tasks(project):
    assert edgekiln("verify", project.artifact("maps/maps.tar.gz")).status == 0
    assert "kinds (int64, 1 x 16 x 24)" in edgekiln("inspect", bundle(project, "maps")).out
    assert "3: blue, green, red" in edgekiln("inspect", bundle(project, "colours")).out
    assert edgekiln("diff", bundle(project, "colours"), bundle(project, "colours_int8")).out.startswith(
        "overall:\n  top-1: "
    )
    changes = edgekiln("diff", bundle(project, "maps"), bundle(project, "maps_int8"), "--json").json["changes"]
    assert "outputs.heat.agreement" in [change["name"] for change in changes["accuracy"]]


def test_a_group_publishes_each_tasks_figure_and_max_drop_holds_it(project, monkeypatch, tmp_path):
    targets = {name: project.config["targets"][name] for name in ("maps", "colours")}
    targets = {name: each | {"evaluation": each["evaluation"] | {"max_drop": 1}} for name, each in targets.items()}
    group = {"groups": {"both": list(targets)}, "publish": {"to": str(tmp_path), "groups": ["both"]}}
    monkeypatch.setattr(project, "config", project.config | group | {"targets": targets})
    monkeypatch.setattr("edgekiln.plan.ending.withdraw", lambda project, outcome, kit_holds: outcome)
    with chdir(project.folder):
        ending = end_build(steps.plan(project), ["both"], {}, ())
        assert not ending.failed and "accuracy  Top-1 " in ending.text and "accuracy  Agreement " in ending.text
        rows = json.loads(project.artifact("both/summary.json").read_text())["targets"]
        assert [set(row["accuracy"]) for row in rows] == [{"agreement"}, {"agreement", "top1", "loss"}]
        assert all(row["gates"] == dict.fromkeys(("parity", "accuracy", "drop"), "passed") for row in rows)
        assert "<dt>Top-1 lost</dt>" in project.artifact("both/index.html").read_text()

        lower = property(lambda outcome: {"agreement": 50.0, "top1": 50.0})
        monkeypatch.setattr("edgekiln.plan.outcomes.Outcome.headline", lower)
        ending = end_build(steps.plan(project), ["both"], {}, ())
    assert ending.failed and "Agreement fell by 50.00" in ending.text and "Top-1 fell by" in ending.text
