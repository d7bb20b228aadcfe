"""Each bundle's example program: in the real onnxruntime, and on mocks that replay what Python sent to the device."""

import json
import subprocess

import cv2
import numpy as np
import onnx
import pytest

from edgekiln.datasets.shapes import draw_scene
from edgekiln.formats.onnx.session import onnx_network
from edgekiln.runtime.backends.vitis import run as vart_backend
from edgekiln.runtime.bundle.known import read_answer
from edgekiln.runtime.bundle.manifest import read_manifest
from edgekiln.runtime.tasks.pictures import to_float
from edgekiln.runtime.tasks.spec import Spec
from edgekiln.sources.onnx.plan import InputSettings
from tests.support import cpp, dpu_kits, image_models, kits, vitis
from tests.support.onnx_files import imported
from tests.support.staged_models import staged_kit

pytestmark = pytest.mark.slow
PASSED = "The known answer was given.\n"


def known_pixels(bundle):
    return read_answer(bundle, Spec.from_json(read_manifest(bundle)["detector"])).pixels


def with_onnxruntime(bundle, folder):
    return cpp.build_with_cmake(
        bundle, folder, f"-DCMAKE_PREFIX_PATH={cpp.onnxruntime_prefix()}", "-DCMAKE_BUILD_TYPE=None"
    )


def on_mocks(bundle, *flags):
    return cpp.compile_cpp(bundle / "cpp/main.cpp", bundle.parent / "example", "-I", cpp.MOCKS, *cpp.SANITIZED, *flags)


def results_of_both(program, bundle, key):
    picture = bundle.parent / "a photo.ppm"
    cv2.imwrite(str(picture), draw_scene(5)[0])
    picture.write_bytes(picture.read_bytes().replace(b"P6\n", b"P6\n# made by a test\n", 1))
    lines = kits.succeeds(program, bundle, picture), kits.succeeds(bundle / "detect", picture, "--json")
    return [json.loads(line)[key] for line in lines]


def test_the_onnx_program_gives_the_boxes_of_detect_and_notices_another_model(tmp_path):
    bundle = kits.make_kit(tmp_path / "a bundle", precision="int8")
    program = with_onnxruntime(bundle, tmp_path / "build")
    subprocess.run(["ctest", "--no-tests=error"], cwd=program.parent, check=True, capture_output=True)
    ours, pythons = (
        [[each["class_id"], each["score"], *each["box"]] for each in found]
        for found in results_of_both(program, bundle, "detections")
    )
    assert len(ours) > 1
    np.testing.assert_allclose(ours, pythons, atol=0.06)

    assert "is not an 8-bit binary PPM" in kits.fails(program, bundle, bundle / "known/picture.png")
    picture = bundle / "cpp/known_picture.ppm"
    cv2.imwrite(str(picture), cv2.imread(str(picture))[::-1])
    assert "% from the known one" in kits.fails(program, bundle)
    picture.write_bytes(picture.read_bytes()[:-1])
    assert "is cut short" in kits.fails(program, bundle)


def test_an_onnx_file_that_decodes_its_own_boxes_is_judged_by_them(tmp_path):
    bundle = kits.make_kit(tmp_path / "bundle", outputs="boxes", batch=(1, 2, 4))
    program, picture = with_onnxruntime(bundle, tmp_path / "build"), str(bundle / "cpp/known_picture.ppm")
    assert kits.succeeds(program, bundle) == PASSED
    cv2.imwrite(picture, cv2.imread(picture)[::-1])
    assert "is missing" in kits.fails(program, bundle)


@pytest.mark.parametrize("make", [image_models.colour_classifier, image_models.maps_model])
def test_the_onnx_programs_of_the_other_tasks(make, tmp_path):
    bundle = kits.make_kit(
        tmp_path / "bundle",
        model=imported(tmp_path, make(), given=InputSettings(mean=(127.5,), std=(255,), resize="stretch")),
    )
    program = with_onnxruntime(bundle, tmp_path / "build")
    assert kits.succeeds(program, bundle) == PASSED
    if make is image_models.colour_classifier:
        ours, pythons = (
            [[each["class_id"], each["score"]] for each in found]
            for found in results_of_both(program, bundle, "classes")
        )
        np.testing.assert_allclose(ours, pythons, atol=1e-3)


@pytest.mark.parametrize(
    ("device", "major", "batch"), [("jetson-nano", 8, (2, 2, 4)), ("jetson-orin", 10, None), ("rtx", 1, (2, 2, 4))]
)
def test_the_tensorrt_program_feeds_and_reads_the_engine(device, major, batch, tmp_path):
    kit = kits.make_kit(tmp_path / "kit", device, batch=batch)
    program, section = on_mocks(kit, f"-DNV_TENSORRT_MAJOR={major}"), read_manifest(kit)["tensorrt"]
    assert "Run ./compile" in kits.fails(program, kit)
    pixels, copies = known_pixels(kit), batch[0] if batch else 1
    outputs = onnx_network(onnx.load(kit / "shapes.onnx"))(pixels)
    named = {name: np.stack([values] * copies) for (name, _), values in zip(section["outputs"], outputs, strict=True)}
    inputs = {name: np.repeat(to_float(pixels), copies, axis=0) for name in section["inputs"]}
    cpp.record(tmp_path / "run", inputs, dict(reversed(named.items())))
    (kit / section["engine"]).write_text(str(tmp_path / "run"))
    assert kits.succeeds(program, kit) == PASSED


def record_on_the_board(kit, monkeypatch):
    """Run the Python back end on the mock of VART, and record what each xmodel took and gave."""
    for name, value in vitis.board_environment(kit.parent / "board").items():
        monkeypatch.setenv(name, value)
    monkeypatch.syspath_prepend(vitis.MOCKS / "board")
    manifest = read_manifest(kit)
    chain = vart_backend.open_backend(kit, manifest)
    chain(known_pixels(kit))
    for dpu, compiled in zip(
        chain.runners.values(), manifest["compiled"].get("stages", [manifest["compiled"]]), strict=True
    ):
        sides = (dpu.runner.get_input_tensors(), dpu.inputs), (dpu.runner.get_output_tensors(), dpu.outputs)
        named = ({tensor.name: values for tensor, values in zip(*side, strict=True)} for side in sides)
        cpp.record(kit / f"{compiled['file']}.replay", *named)


@pytest.mark.parametrize("make", [dpu_kits.demo_kit, staged_kit])
def test_the_dpu_program_sends_each_stage_the_bytes_that_python_does(make, tmp_path, monkeypatch):
    kit = make(tmp_path)
    program = on_mocks(kit)
    assert "Run ./compile" in kits.fails(program, kit)
    assert dpu_kits.compile_kit(kit).returncode == 0
    record_on_the_board(kit, monkeypatch)
    assert kits.succeeds(program, kit) == PASSED


def test_the_dpu_program_links_with_amds_own_libraries_and_compiles_for_the_board(tmp_path):
    kit = staged_kit(tmp_path)
    assert "Run ./compile" in kits.fails(cpp.build_with_cmake(kit, tmp_path / "build"), kit)
    cpp.compile_cpp(kit / "cpp/main.cpp", tmp_path / "main.o", "-c", "-I", cpp.MOCKS, compiler="aarch64-linux-gnu-g++")
