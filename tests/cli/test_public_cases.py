"""Files from public projects and bug reports, through the command."""

import json
import shutil
from contextlib import chdir

import cv2
import numpy as np
import pytest

from edgekiln.runtime.tasks.pictures import read_picture
from tests.support import dpu_kits, needs
from tests.support.command import edgekiln


@pytest.fixture
def add(tmp_path):
    def add(case, *arguments):
        folder = shutil.copytree(needs.data(f"cases/{case}"), tmp_path / "project", copy_function=shutil.copyfile)
        with chdir(folder):
            edgekiln("init")
            said = edgekiln("add", "net.cfg", "net.weights", "--device", "onnx", *arguments)
        assert said.status == 0, said.err
        return said.out, (folder / "config.yaml").read_text()

    return add


@pytest.mark.parametrize("given", ["export", "export/train.txt", "export/obj_train_data"])
def test_cvats_export_at_any_level(add, given):
    out, _ = add("cvat-train-txt", "--pictures", given)
    assert "pictures  5 in" in out and "so the gate measures AP50" in out


def test_a_data_file_is_followed_to_its_names(add):
    _, config = add("data-file-as-names", "--names", "obj.data")
    assert "names: obj.names" in config


def test_a_jpeg_without_its_end_marker():
    for file in needs.data("cases/jpeg-without-end-marker/photos").iterdir():
        np.testing.assert_array_equal(read_picture(file), cv2.imread(str(file)))


@pytest.mark.parametrize("device", ["unity-barracuda", "unity-barracuda-3.0"])
def test_a_transpose_to_nhwc_before_a_reshape_is_no_fault(device):
    said = edgekiln("inspect", needs.data("cases/barracuda-transpose-reshape/head.onnx"), "--for", device)
    assert said.status == 0 and "scramble" not in said.out, said.out + said.err


def test_a_dpu_may_be_given_by_the_compilers_name_for_it():
    cfg = needs.ROOT / "demo/shapes.cfg"
    small, large = (
        edgekiln("inspect", cfg, "--for", f"DPUCZDX8G_ISA1_{size}", "--json").json for size in ("B1600", "B4096")
    )
    assert small["dpu"]["name"] == "DPUCZDX8G_ISA1_B1600" and small["speed"]["dpu_fps"] < large["speed"]["dpu_fps"]


def test_a_kits_own_graph_is_inspected(tmp_path):
    kit = dpu_kits.demo_kit(tmp_path)
    said = edgekiln("inspect", kit / "quantize_eval_model.pb", "--for", "kv260", "--json")
    assert said.status == 0 and said.json["speed"]["dpu_fps"] > 0
    expected = json.loads((kit / "manifest.json").read_text())["dpu"]
    assert [each["fix_point"] for each in said.json["tensors"].values()] == [
        each["fix_point"] for each in (expected["input"], *expected["outputs"])
    ]
