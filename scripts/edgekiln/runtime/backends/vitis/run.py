"""Runs an xmodel on a DPU through VART's Python API, which Kria's and PYNQ's images both have."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path
from typing import Any, Dict, List, Sequence, Set

import numpy as np

from ...arrays import Array, Network
from ...errors import KilnError
from .chain import Chain
from .stages import Stage, stages_of
from .xmodel_check import match_tensors

VART_CONF = Path("/etc/vart.conf")
DEFAULT_XCLBIN = Path("/usr/lib/dpu.xclbin")
VIVADO_DRIVER = Path("/dev/dpu")  # A design made in Vivado has this, and no xclbin.
PROBE_SECONDS = 120

_LOAD_THE_DPU = (
    "On a Kria: sudo xmutil unloadapp && sudo xmutil loadapp NAME (`sudo xmutil listapps` gives the names).\n"
    'On PYNQ: run DpuOverlay("dpu.bit") first, and this program as root. See "Loading the DPU" in README.md.'
)
# VART compares the fingerprints when a job starts, so the trial runs one.
_TRIAL = """
import sys, numpy, vart, xir
graph = xir.Graph.deserialize(sys.argv[1])
for child in graph.get_root_subgraph().toposort_child_subgraph():
    if child.has_attr("dpu_fingerprint"):
        runner = vart.Runner.create_runner(child, "run")
        sides = runner.get_input_tensors(), runner.get_output_tensors()
        buffers = [[numpy.zeros(tuple(tensor.dims), numpy.int8) for tensor in side] for side in sides]
        runner.wait(runner.execute_async(*buffers))
"""


def open_backend(folder: Path, manifest: Dict[str, Any]) -> Network:
    """VART ends the whole process when the board does not suit it, so the board is examined from outside first."""
    try:
        import vart
        import xir
    except ImportError as error:
        raise KilnError(
            f"{sys.executable} cannot import VART ({error}). This bundle runs on a {manifest['device']} whose image "
            "has the Vitis AI runtime.\nIf this is that board, set PYTHON to the interpreter that has `vart` and `xir`."
        ) from None
    xmodels = [folder / each["file"] for each in manifest["compiled"].get("stages", [manifest["compiled"]])]
    for xmodel in xmodels:
        if not xmodel.is_file():
            raise KilnError(f"{xmodel} is missing. Unpack the archive again.")
    _require_xclbin()
    found = _query_fingerprints() or _try_in_child(xmodels[0])
    if found and int(manifest["dpu"]["fingerprint"], 16) not in found:
        raise KilnError(
            f"This board's DPU has fingerprint {min(found):#x}, but {xmodels[0].name} is compiled for "
            f"{manifest['dpu']['fingerprint']}.\nLoad the design that it was built for, or set "
            f"`fingerprint: {min(found):#x}` for the target {manifest['target']} and build it again."
        )
    stages, runners = stages_of(manifest), {}
    for stage, xmodel in zip((stage for stage in stages if "graph" in stage), xmodels):
        graph = xir.Graph.deserialize(str(xmodel))
        children = graph.get_root_subgraph().toposort_child_subgraph()
        (subgraph,) = (child for child in children if child.has_attr("dpu_fingerprint"))
        runners[stage["graph"]] = _Dpu(graph, vart.Runner.create_runner(subgraph, "run"), stage, xmodel.name)
    return Chain(stages, manifest["dpu"]["outputs"], runners)


class _Dpu:
    def __init__(self, graph: Any, runner: Any, stage: Stage, name: str) -> None:
        self.runner = runner
        self.graph = graph  # The runner only borrows from it.
        sources, results = runner.get_input_tensors(), runner.get_output_tensors()
        self.inputs = [np.zeros(tuple(tensor.dims), np.int8) for tensor in sources]
        self.outputs = [np.zeros(tuple(tensor.dims), np.int8) for tensor in results]
        self.input_order = match_tensors(stage["inputs"], [tensor.name for tensor in sources], name)
        self.output_order = match_tensors(stage["outputs"], [tensor.name for tensor in results], name)

    def __call__(self, inputs: Sequence[Array]) -> List[Array]:
        for index, codes in zip(self.input_order, inputs):
            self.inputs[index][0] = codes
        # `wait` always returns 0. If the DPU hangs, VART ends the process with its own message.
        self.runner.wait(self.runner.execute_async(self.inputs, self.outputs))
        return [self.outputs[index][0] for index in self.output_order]


def _require_xclbin() -> None:
    """Look where VART will."""
    settings = VART_CONF.read_text(errors="replace") if VART_CONF.is_file() else ""
    configured = re.search(r"^\s*firmware\s*:\s*(.*\S)", settings, re.MULTILINE)
    if os.environ.get("XLNX_VART_FIRMWARE"):
        xclbin, origin = Path(os.environ["XLNX_VART_FIRMWARE"]), "XLNX_VART_FIRMWARE"
    elif configured:
        xclbin, origin = Path(configured.group(1)), str(VART_CONF)
    else:
        xclbin, origin = DEFAULT_XCLBIN, "its default"
    if not xclbin.is_file() and not VIVADO_DRIVER.exists():
        raise KilnError(
            f"VART looks for the DPU's xclbin at {xclbin} (by {origin}), and there is no such file.\n"
            f"Load the DPU, and write `firmware: PATH` in {VART_CONF}, with the path of that design's .xclbin.\n"
            + _LOAD_THE_DPU
        )


def _query_fingerprints() -> Set[int]:
    """The fingerprints of the board's DPUs. Empty if it has no working xdputil, or if its DPU does not give one."""
    if not shutil.which("xdputil"):
        return set()
    answer = _probe(["xdputil", "query"], "`xdputil query`")
    found = {int(text, 16) for text in re.findall(r'"fingerprint"\s*:\s*"(0x[0-9a-fA-F]+)"', answer.stdout)}
    if not found and "No module named" not in answer.stdout:
        raise _no_dpu("`xdputil query` found no DPU", answer.stdout)
    return found - {0}


def _try_in_child(xmodel: Path) -> Set[int]:
    """Let VART abort another process. Return the fingerprint that it then names, or none if all went well."""
    answer = _probe([sys.executable, "-c", _TRIAL, str(xmodel)], "VART")
    named = re.search(r"dpu_fingerprint (0x[0-9a-fA-F]+)", answer.stdout)
    if answer.returncode and not named:
        raise _no_dpu("VART could not open a DPU", answer.stdout)
    return {int(named.group(1), 16)} if answer.returncode and named else set()


def _probe(command: List[str], what: str) -> "subprocess.CompletedProcess[str]":
    try:
        return subprocess.run(
            command,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            encoding="utf-8",
            errors="replace",
            timeout=PROBE_SECONDS,
        )
    except subprocess.TimeoutExpired:
        raise _no_dpu(f"{what} gave no answer in {PROBE_SECONDS} s", "") from None


def _no_dpu(finding: str, output: str) -> KilnError:
    said = [f"  {line}" for line in output.strip().splitlines()[-6:]]
    return KilnError("\n".join([f"No DPU is loaded, or this user may not use it: {finding}.", *said, _LOAD_THE_DPU]))
