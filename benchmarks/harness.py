"""What all benchmarks share: the peers' environments, the cost of a process, and tables."""

import json
import os
import subprocess
import sys
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

ROOT = Path(__file__).parents[1]
DATA = Path(os.environ.get("EDGEKILN_TEST_DATA", ROOT.parent / "shared" / "data"))
ENVIRONMENTS = Path(os.environ.get("EDGEKILN_PEERS", Path.home() / ".cache" / "edgekiln" / "peers"))
_ONE_THREAD = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1")

# A child's peak memory starts at its parent's, so a small process stands between the benchmark and the command.
_METER = """
import json, resource, subprocess, sys
status = subprocess.call(sys.argv[1:], stdout=sys.stderr)
used = resource.getrusage(resource.RUSAGE_CHILDREN)
print(json.dumps([used.ru_utime + used.ru_stime, used.ru_maxrss / 1024]))
sys.exit(status)
"""


class Cost(NamedTuple):
    cpu_seconds: float  # user and system, with imports and child processes
    peak_mib: float

    def cells(self) -> list[str]:
        return [f"{self.cpu_seconds:.0f}", f"{self.peak_mib:.0f}"]


def measure(command: Sequence[str | Path], folder: Path) -> Cost:
    """Run a command in a folder, with the maths libraries on one thread. Its output is shown only if it fails."""
    path = f"{Path(command[0]).parent}{os.pathsep}{os.environ['PATH']}"
    environment = {**os.environ, **_ONE_THREAD, "PYTHONPATH": str(ROOT), "PATH": path}
    metered = [sys.executable, "-S", "-c", _METER, *map(str, command)]
    result = subprocess.run(metered, cwd=folder, env=environment, capture_output=True, text=True)
    if result.returncode:
        raise SystemExit(f"{' '.join(map(str, command))} failed:\n{result.stderr[-4000:]}")
    return Cost(*json.loads(result.stdout))


def peer_python(name: str, *installs: Sequence[str]) -> Path:
    """The Python of a peer's own environment, made on first use with one `pip install` for each of `installs`."""
    folder = ENVIRONMENTS / name
    python, record, wanted = folder / "bin" / "python", folder / "installed.json", json.dumps(installs)
    if not record.exists() or record.read_text() != wanted:
        print(f"Installing {name} in {folder}", file=sys.stderr)
        subprocess.run([sys.executable, "-m", "venv", folder], check=True)
        for packages in installs:
            subprocess.run([python, "-m", "pip", "install", "--quiet", *packages], check=True)
        record.write_text(wanted)
    return python


def print_header(*titles: str) -> None:
    """Begin a Markdown table. Its rows are printed as they are measured."""
    print()
    print_row(titles)
    print("|" + "---|" * len(titles), flush=True)


def print_row(cells: Iterable[str]) -> None:
    print("| " + " | ".join(cells) + " |", flush=True)
