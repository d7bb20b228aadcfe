import html
import re

import numpy as np
import pytest

from edgekiln.config.devices import DEVICES
from tests.support.projects import int8, shapes_project


def text(page, section=None):
    part = re.search(rf'<section id="{section}">.*?</section>' if section else "<main>.*", page, re.DOTALL)[0]
    return " ".join(html.unescape(re.sub("<[^>]*>", " ", part)).split())


def test_the_verdict_comes_first(report):
    page = report()
    sections = ["verdict", "pictures", "classes", "layers", "model", "rewrites", "provenance"]
    assert re.findall('<section id="(.*?)"', page) == sections
    assert text(page, "verdict").startswith("Passed every gate")
    assert "416 × 320" in text(page, "model")  # noqa: RUF001
    assert "6.1 million about 6.1 MB in INT8 Operations 6.9 billion" in text(page, "model")
    assert f"cfg pets.cfg sha256 {'a' * 64} calibration 1 picture" in text(page, "provenance")


def test_equal_builds_give_equal_pages(report):
    assert report(missed=[2, 5]) == report(missed=[2, 5])


@pytest.mark.parametrize(("device", "precision"), [(name, p) for name, d in DEVICES.items() for p in d.precisions])
def test_every_device_says_what_was_not_checked(report, device, precision):
    page = report(device, precision, names=["one.png"])
    unchecked = {"vitis": "The xmodel.", "tensorrt": "The engine.", "unity": "Unity."}
    assert f"Not checked by this build {unchecked.get(DEVICES[device].family.name, 'Your runtime.')}" in text(page)
    assert f"Shipped {precision.upper()}" in text(page, "pictures")
    assert ('id="layers"' in page) == (precision == "int8")


def test_a_failed_gate_shows_its_worst_picture_and_class(report):
    page = report(missed=[5])
    assert text(page, "verdict").startswith("Do not ship The accuracy gate failed")
    assert "in 1 of 8 pictures" in text(page, "pictures")
    assert "worst 1 5.png Lost: dog 90%." in text(page, "pictures")
    assert "worst 2" not in page
    assert re.search(r"dog 4 100.00 75.25 \N{MINUS SIGN}24.75 cat 4 100.00 100.00 0.00", text(page, "classes"))


def test_a_failure_outranks_a_gate_that_was_not_run(report):
    assert text(report(parity=9, names=None), "verdict").startswith("Do not ship The parity gate failed")


@pytest.mark.parametrize("labelled", [True, False])
def test_a_model_that_finds_nothing_is_not_shipped(report, labelled):
    assert text(report(blind=True, labelled=labelled), "verdict").startswith("Do not ship")


def test_the_class_table_leads_with_the_most_objects_lost(report):
    names = [f"{index}.png" for index in range(21)]
    page = report(labels=["cat", "rare"], classes=[0] * 20 + [1], names=names, missed=[0, 1, 2, 20])
    assert re.findall("cat|rare", text(page, "classes")) == ["cat", "rare"]


@pytest.mark.parametrize("case", [{"names": None}, {"names": None, "limits": None}])
def test_unjudged_accuracy_is_no_plain_pass(report, case):
    page = report(**case)
    assert text(page, "verdict").startswith("Passed, but accuracy was not judged")
    assert "data:image/jpeg" in page
    assert "`" not in page


def test_without_labels_it_speaks_of_agreement(report):
    page = report(labelled=False)
    assert "Agreement 100.00" in text(page, "verdict")
    assert "AP50:95" not in text(page, "verdict")
    assert "Whether the boxes are right" in text(page, "verdict")
    assert text(page, "classes").startswith("Agreement by class")


def test_replaced_activations_are_announced_with_both_losses(report):
    summary = "Mish became hard-swish."
    page = report(labels=["cat"], replaced_missed=[0], missed=[0, 1, 2], rewrites=[summary], warnings=[summary])
    assert "This is not the model that was trained" in text(page, "verdict")
    assert "The replacement cost 12.87 points of AP50, and INT8 another 24.75" in text(page, "verdict")
    assert "cat 8 100.00 87.13 62.38" in text(page, "classes")
    assert text(page).count(summary) == 1
    assert "What that cost was not measured" in text(report(replaced_missed=[], names=None), "verdict")


def test_warnings_are_shown_once(report):
    page = report(warnings=["Few pictures.", "Odd anchors.", "Few pictures."])
    assert "2 warnings Few pictures. Odd anchors. Not checked" in text(page, "verdict")


@pytest.mark.parametrize("layers", [1, 13, 110])
def test_each_layer_has_its_cfg_line_and_the_worst_is_named(report, layers):
    page = report(layers=layers)
    hovers = re.findall(r"<title>(layer\d+) \((pets.cfg, line \d+)\): ([\d.]+)%", page)
    assert len(hovers) == 2 * layers
    name, where, share = max(hovers, key=lambda hover: float(hover[2]))
    assert f"With those before 1 {name} {where} {share}%" in text(page, "layers")


def test_vai_q_has_no_plot(report):
    assert "vai_q_tensorflow does not give its error" in text(report(layers=0), "layers")


def test_many_classes_and_noisy_pictures_make_a_small_page(report):
    noise = np.random.default_rng(0).integers(0, 256, (640, 640, 3), np.uint8)
    labels, names = [f"kind{index}" for index in range(80)], [f"{index}.png" for index in range(78)]
    page = report(labels=labels, names=names, missed=range(70, 78), layers=110, picture=noise)
    assert page.count("<img") == 12
    assert len(page.encode()) < 2_000_000
    assert re.findall(r"kind(\d+)", text(page, "classes")) == [str(index) for index in (*range(70, 78), *range(70))]
    assert "Not measured: 2 classes" in text(page, "classes")


@pytest.mark.slow
def test_the_workflow_writes_a_report_for_a_build_that_fails(tmp_path):
    target = int8(evaluation={"dataset": "bare", "min_agreement": 100})
    project = shapes_project(tmp_path / "project", {"door": target}, pictures=40)
    project.config["datasets"]["bare"] = {"images": "photos"}
    project.config["models"]["shapes"]["size"] = [64, 64]  # too small, so that many scores are near the threshold
    project.fail("door_kit")
    page = project.artifact("door/report.html").read_text(encoding="utf-8")
    assert text(page, "verdict").startswith("Do not ship The accuracy gate failed")
    assert "worst 1" in text(page, "pictures")
    assert "shapes.cfg, line" in text(page, "layers")
    assert "weights shapes.weights sha256" in text(page, "provenance")
    assert str(tmp_path) not in page
