"""How a step ends."""

import json
import os
import subprocess
import sys

INTERRUPTED = """
import signal
from edgekiln.steps.common.runner import run_step

from edgekiln.records.spec import StepSpec

class Work(StepSpec):
    rule = "work"

def work(step, job):
    (step.out / "half").touch()
    signal.raise_signal(signal.SIGINT)

signal.signal(signal.SIGINT, signal.default_int_handler)
run_step(Work, work)
"""


def test_ctrl_c_leaves_no_traceback_and_no_output(tmp_path):
    job = {"subject": "m", "inputs": [], "values": {}, "code": "", "environment": {"name": "core"}}
    arguments = [json.dumps(job), "--threads", "1", "--log", "m.log", "--output", "work/m/step.json", "--input"]
    environment = os.environ | {"EDGEKILN_CACHE": str(tmp_path / "cache")}
    command = [sys.executable, "-c", INTERRUPTED, *arguments]
    result = subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, text=True, check=False)
    assert (result.returncode, result.stderr) == (130, "")
    assert "Ctrl-C" in (tmp_path / "m.failed").read_text()
    assert list((tmp_path / "work").iterdir()) == []
