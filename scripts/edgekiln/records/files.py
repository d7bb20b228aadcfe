"""The small files that steps leave for each other, and for the summary of a build."""

import json
from pathlib import Path
from typing import Any

RECORD = "step.json"  # what a step read and made
TOOL_SUFFIX = ".tool"  # beside a step's log: the vendor's tool that made its outputs
FAILURE_SUFFIX = ".failed"  # in place of .log: why the step failed


def read_json(path: Path) -> Any:
    return json.loads(path.read_text())


def write_json(path: Path, value: Any) -> None:
    path.write_text(json.dumps(value, indent=1, sort_keys=True) + "\n")
