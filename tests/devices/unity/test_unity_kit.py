"""The bundle's C#, compiled and run with mono. The Unity part meets a mock of Unity's API."""

import base64
import json
import os
import subprocess
import sys
from dataclasses import replace

import cv2
import numpy as np
import pytest

from edgekiln.devices.assemble import write_kit
from edgekiln.runtime.tasks.detection.decode import decode
from edgekiln.runtime.tasks.pictures import prepare, read_picture
from tests.support import needs
from tests.support.networks import reference_case
from tests.support.unity import BARRACUDA, PICTURE, SENTIS, Bundle, assert_same_boxes, rows


@pytest.mark.parametrize(
    ("case", "device"),
    [
        *((case, BARRACUDA) for case in needs.data_cases("layers/head-*/")),
        ("layers/non-square", BARRACUDA),
        ("layers/non-square", SENTIS),
    ],
)
def test_plain_part_gives_darknets_boxes_and_the_known_answer(case, device, tmp_path):
    model, _, heads = reference_case(case)
    bundle = Bundle(model, device, tmp_path)
    darknet = json.loads((needs.data(case) / "boxes.json").read_text())
    found = bundle.boxes(
        "Decode", bundle.store(heads), *darknet["image_size"], darknet["threshold"], darknet["nms_threshold"]
    )
    assert_same_boxes(found, [(each["class_id"], each["score"], *each["box"]) for each in darknet["detections"]])
    assert bundle.run("Check", "known_output.bytes") == "passed\n"


def test_region_without_softmax(tmp_path):
    model, _, heads = reference_case("layers/head-region-softmax")
    spec = model.spec._replace(heads=(model.spec.heads[0]._replace(softmax=False),))
    bundle = Bundle(replace(model, spec=spec), SENTIS, tmp_path)
    assert_same_boxes(
        bundle.boxes("Decode", bundle.store(heads), 90, 70, 0.25, 0.45), rows(decode(heads, spec, (90, 70)))
    )


def test_known_answer_notices_faults(tmp_path):
    model, _, _ = reference_case("layers/non-square")
    bundle = Bundle(model, BARRACUDA, tmp_path)
    heads = bundle.network(prepare(read_picture(needs.data(PICTURE)), model.spec))
    assert bundle.run("Check", bundle.store(heads)) == "passed\n"
    np.concatenate([head.ravel() for head in heads]).tofile(bundle.assets / "nchw.bytes")
    assert bundle.run("Check", "nchw.bytes").startswith("Value ")
    assert "is NaN" in bundle.run("Check", bundle.store([heads[0], heads[1] * np.float32("nan")]))
    boxes = np.fromfile(bundle.assets / "known_boxes.bytes", "<f4")
    boxes[3] += 5
    boxes.tofile(bundle.assets / "known_boxes.bytes")
    assert "does not find known box 1" in bundle.run("Check", "known_output.bytes")
    (bundle.assets / "known_input.bytes").write_bytes(b"")
    assert "mixed up" in bundle.run("Check", "known_output.bytes")


@pytest.mark.parametrize(
    ("case", "device", "letterbox"),
    [
        ("layers/non-square", BARRACUDA, True),
        ("models/yolo-fastest-1.1", SENTIS, True),
        ("models/himax-person-160-gray", BARRACUDA, False),
    ],
)
def test_unity_part_feeds_the_right_layout(case, device, letterbox, tmp_path):
    model = reference_case(case)[0]
    spec = model.spec._replace(letterbox=letterbox)
    bundle = Bundle(replace(model, spec=spec), device, tmp_path, with_unity=True)
    picture = read_picture(needs.data(PICTURE))
    pixels = prepare(picture, spec)
    expected = bundle.laid_out(pixels.transpose(2, 0, 1)) / 255

    def fed():
        shape = map(int, (bundle.assets / "fed.shape").read_text().split())
        return np.fromfile(bundle.assets / "fed.bytes", "<f4").reshape(*shape)[0]

    assert bundle.run("SelfTest") == "my-net passed its selftest.\n"
    np.testing.assert_allclose(fed(), expected, atol=1e-6)

    cv2.cvtColor(picture, cv2.COLOR_BGR2RGB)[::-1].tofile(bundle.assets / "texture.bytes")  # Unity's are bottom-up
    found = bundle.boxes("Detect", "texture.bytes", *picture.shape[1::-1])
    np.testing.assert_allclose(fed(), expected, atol=1.5 / 255)
    if spec.channels == 3:  # the grey model looks for people, and there are none
        assert_same_boxes(found, rows(decode(bundle.network(pixels), spec, picture.shape[1::-1])))


def test_labels_stay_text(tmp_path):
    model = reference_case("models/yolo-fastest-1.1")[0]
    odd = ('"}; // \\', "\\u0022 {{ 7 * 7 }} {0}", "犬 🐕 é", "a\u2028b\x85c\t")
    labels = (*odd, *model.spec.labels[len(odd) :])
    bundle = Bundle(replace(model, spec=model.spec._replace(labels=labels)), SENTIS, tmp_path)
    assert tuple(base64.b64decode(line).decode() for line in bundle.run("Labels").split()) == labels


def test_bundle_passes_its_selftest_on_a_pc(tmp_path):
    bundle = Bundle(reference_case("layers/reorg")[0], BARRACUDA, tmp_path)
    write_kit(bundle.folder, bundle.request, bundle.contents, bundle.network, {})
    subprocess.run([bundle.folder / "selftest"], env={**os.environ, "PYTHON": sys.executable}, check=True)
    manifest = json.loads((bundle.folder / "manifest.json").read_text())
    assert (manifest["model_file"], manifest["unity"]["layout"]) == ("my-net.onnx", "NHWC")
    assert "Unity/Decoder.cs" in manifest["files"]
