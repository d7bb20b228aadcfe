"""DPU kits for tests, made as the workflow makes them."""

import functools
import os
import subprocess
import sys

import cv2

from edgekiln.datasets.shapes import draw_scene
from edgekiln.devices.assemble import write_kit
from edgekiln.devices.contents import KitRequest
from edgekiln.devices.vitis.dpu import Dpu
from edgekiln.devices.vitis.fix_writer import write_fixed
from edgekiln.devices.vitis.kit import read_network, write_files
from edgekiln.devices.vitis.number_format import DPU_LIMITS
from edgekiln.devices.vitis.prepare import prepare as prepare_model
from edgekiln.devices.vitis.smartcam import for_smartcam
from edgekiln.quantize.pipeline import quantize_fixed
from edgekiln.runtime.tasks.pictures import prepare
from tests.support import kits, vitis


def for_dpu(model):
    return prepare_model(model, Dpu.from_fingerprint(vitis.KV260), replace_mish=None)[0]


def quantized(model, pictures):
    return quantize_fixed(
        model, [prepare(picture, model.spec) for picture in pictures], DPU_LIMITS, threads=1
    ).product.fixed


def demo_model():
    return for_dpu(kits.demo_model())


def demo_pictures(count):
    return [draw_scene((7, number))[0] for number in range(count)]


@functools.cache
def demo_fixed(smartcam=False):
    return quantized(for_smartcam(demo_model()) if smartcam else demo_model(), demo_pictures(8))


def make_kit(folder, graph, spec, picture, target="shapes", device="kv260", fingerprint=vitis.KV260):
    """`picture` is a BGR array. Its file is left beside the kit, as picture.png."""
    folder.mkdir(parents=True)
    cv2.imwrite(str(folder.parent / "picture.png"), picture)
    request = KitRequest(
        target, device, "int8", graph, spec, folder.parent / "picture.png", {"fingerprint": fingerprint}
    )
    write_kit(folder, request, write_files(folder, request), read_network(graph, spec), {})
    return folder


def demo_kit(folder, spec_changes=None, smartcam=False, **settings):
    fixed = demo_fixed(smartcam)
    folder.mkdir(parents=True, exist_ok=True)
    write_fixed(fixed, folder / "graph.pb")
    spec = fixed.model.spec._replace(**spec_changes or {})
    return make_kit(folder / "kit", folder / "graph.pb", spec, demo_pictures(9)[-1], **settings)


def run(*command, env):
    return subprocess.run(command, env=env, capture_output=True, text=True, timeout=300)


def compile_kit(kit, *arguments, **variables):
    """Run the kit's own script, with the mock of vai_c."""
    env = os.environ | {"PATH": vitis.tools_path(kit.parent / "tools"), "PYTHON": sys.executable}
    return run(kit / "compile", *arguments, env=env | variables)
