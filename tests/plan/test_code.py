"""A step's code digest covers all that the step really loads, and its environment is pinned."""

import re
import subprocess
import sys
from pathlib import Path

import pytest

from edgekiln.plan.code import files_used
from tests.support import kits
from tests.support.needs import ROOT

PACKAGE = ROOT / "scripts" / "edgekiln"
STEPS = sorted(file.stem for file in (PACKAGE / "steps").glob("*.py") if "    run_step(" in file.read_text())
PLUGINS = sorted(
    ".".join(file.relative_to(PACKAGE).with_suffix("").parts)
    for pattern in ("devices/*/kit.py", "sources/*/reference.py", "tasks/*/task.py", "tasks/*/objective.py")
    for file in PACKAGE.glob(pattern)
)


def loaded_by(module):
    """The files of the modules in memory after importing this one."""
    code = f"import sys, edgekiln.{module}\nfor each in list(sys.modules.values()): print(vars(each).get('__file__'))"
    lines = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout
    return {Path(line) for line in lines.splitlines()}


@pytest.mark.parametrize("module", [f"steps.{step}" for step in STEPS] + PLUGINS)
def test_the_digest_covers_every_module_that_is_loaded(module):
    loaded = {file for file in loaded_by(module) if file.is_relative_to(PACKAGE) and file.name != "__init__.py"}
    assert loaded - files_used(PACKAGE, module) == set()


def test_the_digest_covers_every_file_that_a_kit_copies_and_no_other_family(tmp_path):
    used = files_used(PACKAGE, "steps.assemble_kit", "devices.tensorrt.kit")
    kit = kits.make_kit(tmp_path / "kit", "jetson-orin")
    copied = {PACKAGE / file.relative_to(kit) for file in kit.glob("runtime/**/*") if file.is_file()}
    assert PACKAGE / "runtime/backends/tensorrt/compile.py" in copied <= used
    assert PACKAGE / "devices/tensorrt/templates/readme.md.j2" in used
    assert not any("unity" in file.parts or file.name == "network.py" for file in used)


def test_a_step_depends_on_the_half_of_the_task_that_it_loads_by_name():
    quantizing, judging = (files_used(PACKAGE, f"steps.{step}") for step in ("quantize_dpu", "judge_gates"))
    objective, judgement = (PACKAGE / "tasks/detection" / name for name in ("objective.py", "judgement.py"))
    assert (objective in quantizing, judgement in quantizing, judgement in judging) == (True, False, True)


def test_every_form_of_import_is_followed(tmp_path):
    package = tmp_path / "edgekiln"
    (package / "a").mkdir(parents=True)
    for name in ("plain", "a/near", "a/late", "typed"):
        (package / f"{name}.py").touch()
    (package / "a/start.py").write_text(
        "import edgekiln.plain\nfrom . import near\nif TYPE_CHECKING:\n    from .. import typed\n"
        "def run():\n    try:\n        pass\n    except OSError:\n        from edgekiln.a.late import x\n"
    )
    assert {file.stem for file in files_used(package, "a.start")} == {"start", "plain", "near", "late"}


def test_planning_loads_no_numerical_library():
    libraries = {part for file in loaded_by("plan.snakemake.hooks") for part in file.parts}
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
