"""A step's code digest covers all that the step really loads, and its environment is pinned."""

import re
import subprocess
import sys
from pathlib import Path

import pytest

from edgekiln.plan.code import files_used
from tests.support.needs import ROOT

PACKAGE = ROOT / "scripts" / "edgekiln"
STEPS = sorted(file.stem for file in (PACKAGE / "steps").glob("*.py") if "    run_step(" in file.read_text())
KITS = sorted(f"devices.{file.parent.name}.kit" for file in PACKAGE.glob("devices/*/kit.py"))


def loaded_by(module):
    """The files of the modules in memory after importing this one."""
    code = f"import sys, edgekiln.{module}\nfor each in list(sys.modules.values()): print(vars(each).get('__file__'))"
    lines = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout
    return {Path(line) for line in lines.splitlines()}


@pytest.mark.parametrize("module", [f"steps.{step}" for step in STEPS] + KITS)
def test_the_digest_covers_every_module_that_is_loaded(module):
    loaded = {file for file in loaded_by(module) if file.is_relative_to(PACKAGE) and file.name != "__init__.py"}
    assert loaded - files_used(PACKAGE, module) == set()


def test_the_digest_covers_templates_and_the_copied_runtime_but_not_other_rooms():
    used = files_used(PACKAGE, "steps.assemble_kit", "devices.vitis.kit")
    assert {
        *PACKAGE.glob("runtime/*.py"),
        *PACKAGE.glob("devices/templates/*"),
        *PACKAGE.glob("devices/vitis/templates/*"),
    } <= used
    assert not any("unity" in file.parts or "darknet" in file.parts for file in used)


def test_planning_loads_no_numerical_library():
    libraries = {part for file in loaded_by("plan.hooks") for part in file.parts}
    assert not libraries & {"numpy", "cv2", "onnx", "onnxruntime", "scipy", "fsspec"}


def test_environments_pin_everything_and_agree_with_the_tests_own():
    ours = dict(
        re.findall(
            r"^([\w-]+)==(\S+)(?:$| ; python_full_version < )", (ROOT / "requirements.txt").read_text(), re.MULTILINE
        )
    )
    for script in ROOT.glob("envs/*.post-deploy.sh"):
        pins = script.read_text().split("PINS")[1].splitlines()[1:]
        for pin in pins:
            name, version = re.fullmatch(r"([\w-]+)==(\S+)(?: --hash=sha256:[0-9a-f]{64})+", pin).groups()
            assert ours.get(name, version) == version, f"run envs/lock.py: {script.name} has another {name}"
        conda = script.with_name(script.name.replace("post-deploy.sh", "yaml")).read_text().split("dependencies:\n")[1]
        assert all(re.fullmatch(r"  - [\w.-]+=[\w.]+=\w+", line) for line in conda.splitlines())
