"""The README's commands, and the manual's links."""

import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from edgekiln.runtime.bundle.checksums import file_digest, require_intact
from tests.support.docs import blocks
from tests.support.needs import ROOT
from tests.support.projects import SYSTEM_PATH, Project

PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md"))]


@pytest.mark.slow
@pytest.mark.longest
def test_the_two_commands_work_in_a_fresh_copy_with_python_alone(tmp_path, warm_cache):
    ignored = shutil.ignore_patterns(".*", "__pycache__", "artifacts", "published")
    project = Project(shutil.copytree(ROOT, tmp_path / "a checkout", ignore=ignored), conda=True, cache=warm_cache)
    (tmp_path / "bin").mkdir()
    (tmp_path / "bin/python3").symlink_to(Path(sys.executable).resolve())
    script = ["sh", "-euc", blocks("README.md", "sh")[0]]
    run = project.run(script, PATH=f"{tmp_path / 'bin'}:{SYSTEM_PATH}", PYTEST_ADDOPTS="tests/config/test_config.py")
    assert run.returncode == 0, run.output

    for folder in ("demo_kv260/kit", "demo_rtx/bundle", "demo_onnx/bundle", "demo_orin/kit"):
        require_intact(project.artifact(folder), allow_extra=False)
    assert project.artifact("demo_rtx/bundle/demo_rtx.engine").read_bytes().startswith(b"vtrt")
    int8_files = (
        project.artifact("demo_kv260/kit/quantize_eval_model.pb"),
        project.artifact("demo_rtx/kit/demo_rtx.onnx"),
    )
    assert [file_digest(file)[:16] for file in int8_files] == ["2ed6686b82123857", "ec3e0635bdd9902d"]  # on any CPU
    assert project.manifest("demo_kv260")["accuracy"]["shipped"]["ap50"] >= 85
    assert project.artifact("demo/detections.jpg").stat().st_size > 10_000
    selftest = [project.folder / "run", project.artifact("demo_onnx/bundle/selftest")]
    assert subprocess.run(selftest, cwd="/", check=False).returncode == 0


def test_its_other_commands_are_the_tutorials_which_another_test_runs():
    assert blocks("README.md", "sh")[1:] == blocks("docs/tutorial.md", "sh")[:1]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", each.lower()).replace(" ", "-") for each in headings], path
