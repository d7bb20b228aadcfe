"""A made-up device family, added by the recipe in docs/architecture.md: new files, and a row in the table."""

import json
import sys

import pytest

from tests.support import kits
from tests.support.projects import copy_of_the_workflow

ROW = """
    "abacus": Device(Family("abacus", "The abacus.", compiled=True), ("fp32",), "bead pattern"),
    "onnx": Device("""
FILES = {
    "devices/abacus/plan.py": """
from edgekiln.devices.onnx.plan import OnnxPlanner
from edgekiln.records.spec import Tool

class AbacusPlanner(OnnxPlanner):
    def plan_compile(self, target, toolchain):
        return Tool(toolchain=toolchain, search=None, own_python=True, lock_gpu=False, reserve_gpu=False), "base"

PLANNER = AbacusPlanner()
""",
    "devices/abacus/kit.py": """
import shutil
from edgekiln.devices.contents import Contents, Kit
from edgekiln.devices.onnx.kit import read_network

def write_files(folder, request):
    shutil.copy(request.file, folder / "model.onnx")
    return Contents("model.onnx", "abacus", "Slide the beads.", compiler="abacus")

def own_gates(file, spec, quantizer):
    return [{"name": "beads", "state": "passed" if spec.width > 64 else "failed", "summary": "Too few beads."}]

KIT = Kit(read_network, write_files, own_gates=own_gates)
""",
    "runtime/backends/abacus/compile.py": """
def tool_identity(manifest):
    return "abacus 1"

def compile_kit(folder, manifest, scratch):
    (scratch / "out" / "beads").write_bytes((folder / manifest["model_file"]).read_bytes()[::-1])
    return {"file": "beads", "tool": "abacus", "version": "1"}
""",
    "runtime/backends/abacus/run.py": """
import onnxruntime
from ...tasks.pictures import to_float

def open_backend(folder, manifest):
    session = onnxruntime.InferenceSession((folder / "beads").read_bytes()[::-1])
    return lambda pixels: [output[0] for output in session.run(None, {"input": to_float(pixels)})]
""",
}


@pytest.mark.slow
def test_it_is_built_gated_compiled_and_run(make, tmp_path):
    root = copy_of_the_workflow(tmp_path / "edgekiln")
    table = root / "scripts/edgekiln/config/devices.py"
    table.write_text(table.read_text().replace('\n    "onnx": Device(', ROW))
    for name, text in FILES.items():
        file = root / "scripts/edgekiln" / name
        file.parent.mkdir(exist_ok=True)
        file.with_name("__init__.py").touch()
        file.write_text(text)
    project = make({"t": {"device": "abacus"}, "small": {"device": "abacus", "model": "small"}}, root=root)
    project.config["models"]["small"] = project.config["models"]["shapes"] | {"size": [64, 64]}

    ending = project.fail("t", "small_kit").ending
    assert "t: ready" in ending and "The beads gate failed. Too few beads." in ending
    bundle = project.artifact("t/bundle")
    assert json.loads((bundle / "manifest.json").read_text())["compiled"]["tool"] == "abacus"
    assert "The abacus." in (bundle / "report.html").read_text()
    assert "t passed its selftest" in kits.succeeds(bundle / "selftest", env={"PYTHON": sys.executable})
