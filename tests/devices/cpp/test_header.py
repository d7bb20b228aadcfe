"""The generated header against the Python runtime: on this CPU under the sanitizers, and on an emulated aarch64."""

import subprocess
from pathlib import Path

import numpy as np
import pytest

from edgekiln.devices.cpp.parts import CppOutput, CppParts, namespace_of
from edgekiln.devices.cpp.write import render_header
from edgekiln.runtime.tasks.detection.anchor import AnchorHead
from edgekiln.runtime.tasks.detection.anchor_free import DistanceHead, YoloxHead
from edgekiln.runtime.tasks.detection.decode import decode
from edgekiln.runtime.tasks.pictures import prepare
from edgekiln.runtime.tasks.spec import Spec
from tests.support import cpp, needs

pytestmark = pytest.mark.slow

LABELS = ('say "hi"\\', "*/ ??/ é 猫", "a\nb\t7", "%s {{ x }}", "plain")
GRIDS = [(9, 12), (3, 4)]
ANCHORS = ((10, 14), (23.5, 27), (37, 58))
SCALE = 1 / 16
SIZES = [(64, 48), (128, 96), (333, 77), (45, 301), (31, 17), (1, 1), (500, 1), (641, 479)]


def anchors(kind="yolo", **options):
    channels = len(ANCHORS) * ((9 if kind == "gaussian" else 5) + len(LABELS))
    return lambda n: (AnchorHead(f"out{n}", ANCHORS, kind, **options), [channels])


def distances(bins):
    return lambda n: (DistanceHead(f"box{n}", f"cls{n}", bins), [4 * bins, len(LABELS)])


def yolox(n):
    return YoloxHead(f"box{n}", f"obj{n}", f"cls{n}"), [4, 1, len(LABELS)]


# Each is a head, and the spec's settings. Between them they have every decoder, fit, colour and kind of suppression.
CASES = {
    "yolov3": (anchors(), {}),
    "yolov4": (anchors(scale_x_y=1.2), {"letterbox": True, "nms_kind": "diou"}),
    "scaled": (anchors(scale_x_y=2, new_coords=True), {"bgr": True}),
    "yolov5": (anchors(scale_x_y=2, new_coords=True, logistic=True), {"resize": "letterbox", "pad": 114, "clip": True}),
    "logistic": (anchors(logistic=True), {"channels": 1}),
    "gaussian": (anchors("gaussian"), {"resize": "center-crop"}),
    "region": (anchors("region", softmax=True), {}),
    "raw_region": (anchors("region"), {}),
    "yolov8": (distances(16), {"resize": "letterbox", "best_class": True, "nms_threshold": 0.7, "max_boxes": 300}),
    "yolo26": (distances(1), {"resize": "letterbox", "nms_kind": "none", "max_boxes": 40, "min_score": 0.1}),
    "yolox": (yolox, {"resize": "letterbox-top-left", "pad": 114}),
    "boxes": (anchors(), {"outputs": "boxes"}),
}
INT8 = ["yolov4", "yolov5", "region", "yolov8", "yolo26", "yolox"]
MODELS = [*CASES, *(f"{name}_int8" for name in INT8)]


def describe(model):
    """Return a model's spec, and its outputs' shapes."""
    head, settings = CASES[model.removesuffix("_int8")]
    heads, channels = zip(*map(head, range(len(GRIDS))), strict=True)
    spec = Spec(64, 48, 3, LABELS, heads)._replace(**settings)
    shapes = [(count, *grid) for grid, counts in zip(GRIDS, channels, strict=True) for count in counts]
    return spec, [(200, 6)] if spec.outputs == "boxes" else shapes


@pytest.fixture(scope="module", params=["x86-64", "aarch64"])
def driver(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp("headers")
    for model in MODELS:
        (spec, shapes), int8 = describe(model), model.endswith("_int8")
        outputs = [CppOutput(f"output {n}", shape, SCALE if int8 else 1) for n, shape in enumerate(shapes)]
        (folder / f"{model}.hpp").write_text(render_header(model, spec, CppParts("", outputs, "", "", "", int8)))
    cases = " ".join(f"CASE({namespace_of(model)})" for model in MODELS)
    (folder / "models.hpp").write_text(
        "".join(f'#include "{each}.hpp"\n' for each in MODELS) + f"#define MODELS {cases}"
    )
    source, program = Path(__file__).with_name("driver.cpp"), folder / "driver"
    if request.param == "x86-64":
        command = [cpp.compile_cpp(source, program, "-I", folder, *cpp.SANITIZED)]
    else:  # optimised, since g++ then fuses multiplications with additions there
        cpp.compile_cpp(source, program, "-I", folder, "-O2", "-static", compiler="aarch64-linux-gnu-g++")
        command = [needs.program("qemu-aarch64", "qemu-user"), program]

    def call(model, *arguments, data=b""):
        result = subprocess.run([*command, namespace_of(model), *map(str, arguments)], input=data, capture_output=True)
        assert result.returncode == 0, result.stderr.decode()
        return result.stdout

    return call


def check_pictures(driver, model):
    spec, rng = describe(model)[0], np.random.default_rng(0)
    for width, height in SIZES:
        rows = rng.integers(0, 256, (height, 3 * width + 5), np.uint8)
        found = np.frombuffer(driver(model, "prepare", width, height, data=rows.tobytes()), np.uint8)
        expected = prepare(np.ascontiguousarray(rows[:, :-5]).reshape(height, width, 3), spec).ravel()
        assert np.abs(found.astype(int) - expected).max() <= (spec.fit == "center-crop"), (model, width, height)


def seeded_outputs(model, rng):
    """Return the outputs as Python's decoder takes them, and as the device stores them."""
    spec, shapes = describe(model)
    if spec.outputs == "boxes":
        corners = rng.uniform(0, 40, (200, 2))
        rows = np.column_stack([corners, corners + rng.uniform(1, 30, (200, 2)), rng.random(200), np.arange(200) % 5])
        return [rows.astype("f")], rows.astype("f").tobytes()
    is_squashed = model == "scaled"
    outputs = [(rng.random(shape) ** 2 if is_squashed else rng.normal(-1, 1.5, shape)).astype("f") for shape in shapes]
    if model.startswith("yolo26"):
        outputs[::2] = [np.abs(each) for each in outputs[::2]]
    if not model.endswith("_int8"):
        return outputs, b"".join(each.tobytes() for each in outputs)
    codes = [np.clip(np.round(each / SCALE), -128, 127).astype(np.int8) for each in outputs]
    return [each * np.float32(SCALE) for each in codes], b"".join(each.transpose(1, 2, 0).tobytes() for each in codes)


def check_boxes(driver, model):
    spec, rng = describe(model)[0], np.random.default_rng(1)
    for size, threshold in (((640, 360), 0.25), ((77, 301), 0.6), ((64, 48), 0), ((64, 48), 1)):
        outputs, data = seeded_outputs(model, rng)
        found = np.frombuffer(driver(model, "decode", *size, threshold, data=data), np.float32).reshape(-1, 6)
        expected = [(each.class_id, each.score, *each.box) for each in decode(outputs, spec, size, threshold)]
        assert len(found) == len(expected) and (threshold > 0.25 or len(found) > 20), (model, threshold)
        if expected:
            # Scores that differ in their last digits may come in either order.
            expected = np.array(expected)
            np.testing.assert_allclose(found[:, 1], expected[:, 1], atol=1e-5)
            for row in np.flatnonzero(~np.isclose(found, expected, 1e-3, 1e-3).all(axis=1)):
                assert np.isclose(found, expected[row], 1e-3, 1e-3).all(axis=1).any(), (model, threshold, row)


def test_pixels_boxes_and_labels_are_pythons(driver):
    """One test, so that one worker compiles the driver."""
    for model in ("yolov3", "yolov4", "scaled", "yolov5", "logistic", "gaussian", "yolox"):
        check_pictures(driver, model)
    for model in MODELS:
        check_boxes(driver, model)
    assert tuple(driver("yolov3", "labels").decode().split("\0")[:-1]) == LABELS
