"""When something breaks, nothing bad is shipped or cached, the cause is named, and the next run just works."""

import hashlib
import json
import os
import signal
import subprocess
import time

import cv2
import numpy as np
import psutil
import pytest

from edgekiln.runtime.bundle.checksums import require_intact
from tests.support.http_server import file, serving
from tests.support.projects import int8

PC = {"pc": {"device": "onnx"}}


def assert_recovers(project, target="pc"):
    assert not project.artifact(f"{target}/{target}.tar.gz").exists()
    assert not project.artifact(f"{target}/bundle").exists()
    run = project.build(target)
    require_intact(project.artifact(f"{target}/bundle"), allow_extra=False)
    assert list(project.folder.rglob(".edgekiln-partial-*")) == []
    return run


def start(project, *arguments, **environment):
    options = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True, "start_new_session": True}
    return subprocess.Popen(project.command(*arguments), env=project.environment(**environment), **options)


def with_hook(project, code):
    """The steps' Python runs this code first. It is how a test gets inside a write."""
    hook = project.folder.parent / "hook"
    hook.mkdir()
    launcher = f"import runpy, sys\n{code}\nsys.argv = sys.argv[4:]\nrunpy.run_module(sys.argv[0], run_name='__main__')"
    (hook / "start.py").write_text(launcher)
    (hook / "python").write_text(f'#!/bin/sh\nexec {psutil.Process().cmdline()[0]} {hook / "start.py"} "$@"\n')
    (hook / "python").chmod(0o755)
    return hook


HALF_A_FILE = """
import onnx, os, signal
def save(proto, path):
    path.write_bytes(proto.SerializeToString()[:1000])
    {}
onnx.save = save
"""


@pytest.mark.parametrize(
    ("fault", "cause"),
    [
        (HALF_A_FILE.format("os.kill(os.getpid(), signal.SIGKILL)"), "was killed before it finished"),
        (HALF_A_FILE.format("open('/dev/full', 'wb', 0).write(b'x')"), "the disk is full"),
    ],
    ids=["killed", "full disk"],
)
def test_a_step_that_dies_in_a_write(make, fault, cause):
    project = make(PC)
    project.tools = [with_hook(project, fault)]
    assert cause in project.fail("pc").ending
    project.tools = []
    assert "export_onnx" in assert_recovers(project).computed


def test_a_build_that_is_killed_outright(make):
    project = make(PC)
    project.tools = [with_hook(project, HALF_A_FILE.format("__import__('time').sleep(600)"))]
    with start(project, "pc") as build:
        while not list(project.folder.glob(".edgekiln/export_onnx/.*/out/model.onnx")):
            assert build.poll() is None
            time.sleep(0.1)
        for process in [psutil.Process(build.pid), *psutil.Process(build.pid).children(recursive=True)]:
            os.kill(process.pid, signal.SIGKILL)
    project.tools = []
    assert_recovers(project)


def test_two_builds_on_one_cache_share_it_and_damage_to_it_is_mended(make):
    first, second, third = (make(PC, name=name) for name in "abc")
    builds = [start(project, "pc") for project in (first, second)]
    output = "".join(build.communicate()[0] for build in builds)
    assert [build.returncode for build in builds] == [0, 0], output
    assert output.count("export_onnx: done") == 1

    def blob(step):
        entries = (json.loads(path.read_text()) for path in (first.cache / "steps").glob("*.json"))
        (entry,) = (text for text in map(json.dumps, entries) if f'"{step}"' in text)
        return max((path for path in (first.cache / "blobs").iterdir() if path.name in entry), key=os.path.getsize)

    flipped, cut, gone = blob("read_darknet"), blob("check_file"), blob("pack_archive")
    flipped.write_bytes(bytes([flipped.read_bytes()[0] ^ 1]) + flipped.read_bytes()[1:])
    cut.write_bytes(cut.read_bytes()[:100])
    gone.unlink()
    run = assert_recovers(third)
    assert run.computed == {"read_darknet", "check_file", "pack_archive"}
    assert run.output.count("Dropping cache entry") == 3
    assert len({project.artifact("pc/pc.tar.gz").read_bytes() for project in (first, second, third)}) == 1


def test_a_download_that_breaks_off_and_a_pin_that_is_enforced(make):
    project = make(PC)
    weights = (project.folder / "shapes.weights").read_bytes()
    with serving() as server:
        url = server.add("/w", file(weights, cut_after=1000, ranges=False))
        project.config["models"]["shapes"]["weights"] = url.replace("://", "://user:hunter2@")
        run = project.fail("pc")
        assert "models.shapes.weights: could not get" in run.ending
        assert "save it under exactly this name" in run.ending
        server.add("/w", weights)
        assert "hunter2" not in run.output + assert_recovers(project).output
    lock = project.folder / "edgekiln.lock"
    assert hashlib.sha256(weights).hexdigest() in lock.read_text()
    assert "hunter2" not in lock.read_text() + project.artifact("pc/bundle/manifest.json").read_text()
    assert "Nothing to be done" in project.build("pc").output  # with the server gone

    lock.write_text(lock.read_text().replace(hashlib.sha256(weights).hexdigest(), "0" * 64))
    assert "was pinned in" in project.fail("pc").ending


@pytest.mark.slow
def test_a_vendor_tool_that_misbehaves(make):
    project = make({"board": int8(evaluation=False)})
    for fault, cause in (("no-output", "xmodel"), ("cpu-fallback", "assigned to CPU"), ("other-fingerprint", "0x1010")):
        assert cause in project.fail("board", VAI_C_MOCK_FAULT=fault).output.rpartition("board: FAILED")[2]
    project.config["toolchains"] = {"vitis": {"run": "local", "timeout": 8}}
    assert "8 s" in project.fail("board", VAI_C_MOCK_FAULT="hang").ending
    del project.config["toolchains"]
    assert assert_recovers(project, "board").computed == {"compile_kit", "pack_archive"}


@pytest.mark.slow
def test_calibration_on_black_pictures_ships_nothing_and_keeps_its_report(make):
    project = make({"board": int8()})
    project.build("board_kit")
    (project.folder / "black").mkdir()
    for number in range(8):
        cv2.imwrite(str(project.folder / f"black/{number}.png"), np.zeros((100 + number, 100, 3), np.uint8))
    project.config["datasets"]["black"] = "black"
    project.config["targets"]["board"] |= {"calibration": "black", "evaluation": {"dataset": "photos"}}
    ending = project.fail("board_kit").ending
    assert "The accuracy gate failed." in ending
    assert "The calibration pictures are darker than the evaluation's" in ending
    assert [path.name for path in project.artifact("board").iterdir()] == ["report.html"]
