"""ONNX and TensorRT kits for tests, made without the workflow, and a way to run any kit's programs."""

import functools
import subprocess
import sys
import tempfile
from pathlib import Path

import cv2
import onnx

from edgekiln.datasets.shapes import draw_scene
from edgekiln.devices.assemble import write_kit
from edgekiln.devices.contents import KitRequest
from edgekiln.devices.onnx import kit as onnx_kit
from edgekiln.devices.onnx.export import finish
from edgekiln.devices.tensorrt import kit as tensorrt_kit
from edgekiln.formats.onnx.qdq import to_qdq
from edgekiln.formats.onnx.writer import to_onnx
from edgekiln.quantize.pipeline import quantize_scaled
from edgekiln.runtime.tasks.pictures import prepare
from edgekiln.sources.darknet.read import read_model
from tests.support import needs


@functools.cache
def demo_model():
    return read_model(*(needs.ROOT / "demo" / f"shapes.{suffix}" for suffix in ("cfg", "weights", "names")))


@functools.cache
def demo_qdq(model=None):
    model = model or demo_model()
    pixels = [prepare(draw_scene(seed)[0], model.spec) for seed in range(100, 108)]
    return to_qdq(quantize_scaled(model, pixels, threads=1).product)


def make_kit(folder, device="onnx", precision="fp32", *, model=None, picture=None, outputs="heads", **settings):
    """A kit of the target `shapes`. By default, the model is the demo's."""
    model = model or demo_model()
    proto = demo_qdq(model) if precision == "int8" else to_onnx(model)
    proto, spec = finish(proto, model.spec, precision=precision, outputs=outputs, batch=settings.get("batch"))
    package = onnx_kit if device == "onnx" else tensorrt_kit
    folder.mkdir(parents=True)
    with tempfile.TemporaryDirectory() as scratch:
        request = KitRequest(
            "shapes", device, precision, Path(scratch, "in.onnx"), spec, Path(scratch, "a.png"), settings
        )
        onnx.save(proto, request.file)
        cv2.imwrite(str(request.picture), draw_scene(1)[0] if picture is None else picture)
        write_kit(folder, request, package.write_files(folder, request), package.read_network(request.file, spec), {})
    return folder


def environment(env=None):
    """A bare environment with a C locale. Without `env`, its Python is the tests' own."""
    bare = {"PATH": "/usr/bin:/bin", "LC_ALL": "C", "OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}
    return bare | {name: str(value) for name, value in (env or {"PYTHON": sys.executable}).items()}


def run(program, *arguments, env=None, cwd="/"):
    return subprocess.run(
        [program, *map(str, arguments)], env=environment(env), cwd=cwd, capture_output=True, text=True, timeout=3600
    )


def succeeds(program, *arguments, **options):
    """The standard output of a program that must succeed."""
    result = run(program, *arguments, **options)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


def fails(program, *arguments, **options):
    """The message of a program that must fail, and without a traceback."""
    result = run(program, *arguments, **options)
    assert result.returncode == 1, result.stdout + result.stderr
    assert "Traceback" not in result.stderr, result.stderr
    return result.stderr


def snapshot(folder):
    """Every path under a folder, with the bytes of each file."""
    return {str(path.relative_to(folder)): path.is_file() and path.read_bytes() for path in folder.rglob("*")}
