"""Compiles a DPU kit with AMD's vai_c_tensorflow, whose exit code proves nothing, and checks what it wrote."""

import contextlib
import hashlib
import json
import shutil
import subprocess
import uuid
from pathlib import Path
from typing import Any, Dict, List, Tuple

from ...bundle.checksums import file_digest
from ...errors import KilnError, last_lines
from .protos import require_protobuf
from .stages import Stage, stages_of, xmodel_names
from .xmodel import read_xmodel
from .xmodel_check import check_xmodel

COMPILER = "vai_c_tensorflow"
IMAGE = "xilinx/vitis-ai-cpu:2.5.0.1260"
LICENCE = "https://github.com/Xilinx/Vitis-AI/blob/2.5/docker/dockerfiles/PROMPT.txt"

# A script for sh that runs its arguments. AMD's images set conda up for interactive shells only.
IN_AMD_ENVIRONMENT = """\
conda="${VAI_ROOT:-/opt/vitis_ai}/conda/etc/profile.d/conda.sh"
if ! command -v "$tool" >/dev/null && [ -f "$conda" ]; then
    exec /bin/bash -c '. "$0" && conda activate vitis-ai-tensorflow && exec "$@"' "$conda" "$@"
fi
exec "$@"
"""


def tool_identity(manifest: Dict[str, Any]) -> str:
    """The tool has no --version, so this is the digest of its script, and the conda packages that do its work."""
    tool = _find_compiler()
    records = tool.resolve().parents[1] / "conda-meta"
    packages = sorted(record.stem for name in ("xcompiler", "xnnc") for record in records.glob(f"{name}-*.json"))
    return " ".join([COMPILER, file_digest(tool)[:16], *packages])


def compile_kit(folder: Path, manifest: Dict[str, Any], scratch: Path) -> Dict[str, Any]:
    _find_compiler()
    require_protobuf()  # Now, and not after minutes of compiling.
    stages, out = [stage for stage in stages_of(manifest) if "graph" in stage], scratch / "out"
    out.mkdir(exist_ok=True)
    names = xmodel_names(manifest["target"], stages)
    results = [
        _compile_stage(folder, manifest["dpu"], stage, scratch / f"work{number}", out / names[stage["graph"]])
        for number, stage in enumerate(stages, 1)
    ]
    if not stages[1:]:
        return results[0]
    digest = hashlib.sha256("".join(result["digest"] for result in results).encode()).hexdigest()
    return dict(results[0], digest=digest, stages=results)


def _compile_stage(folder: Path, dpu: Dict[str, Any], stage: Stage, work: Path, result: Path) -> Dict[str, Any]:
    (work / "compiled").mkdir(parents=True)
    for source in (stage["graph"], "arch.json"):  # Short relative names keep the kit's own path out of the xmodel.
        shutil.copyfile(str(folder / source), str(work / source))
    command = [COMPILER, "--frozen_pb", stage["graph"], "--arch", "arch.json", "--output_dir", "compiled"]
    if "stages" not in dpu:  # A stage's graph has a batch of 1 already.
        command += ["--options", repr({"input_shape": ",".join(map(str, dpu["input"]["shape"]))})]
    # The tool keeps an intermediate file in /tmp under this name, so no two runs may share one, even of one graph.
    net_name = f"net_{uuid.uuid4().hex[:12]}"
    try:
        status, log = _run([*command, "--net_name", net_name], work)
    finally:
        for intermediate in Path("/tmp").glob(f"{net_name}_*org.xmodel"):
            with contextlib.suppress(OSError):
                intermediate.unlink()

    made = work / "compiled" / f"{net_name}.xmodel"
    meta = _require_success(made, status, log)
    shutil.move(str(made), str(result))
    xmodel = read_xmodel(result)
    check_xmodel(xmodel, dpu, result.name, log, stage)
    if "stages" not in dpu:  # These two are for Vitis AI Library, which runs no chain.
        result.with_name("meta.json").write_text(json.dumps(dict(meta, filename=result.name), indent=4) + "\n")
        shutil.copyfile(str(made.with_name("md5sum.txt")), str(result.with_name("md5sum.txt")))
    subgraph = xmodel.on("DPU")[0]
    return {
        "file": result.name,
        "tool": COMPILER,
        "version": xmodel.compiler_version,
        "command": command,
        "digest": xmodel.digest,
        "checked": {
            "fingerprint": f"{subgraph.fingerprint:#x}",
            "dpu_subgraphs": len(xmodel.on("DPU")),
            "cpu_ops": sorted({op.kind for op in xmodel.cpu_ops}),
            "input": subgraph.inputs[0].name,
            "outputs": sorted(tensor.name for tensor in subgraph.outputs),
        },
    }


def _in_environment(command: List[str]) -> List[str]:
    return ["/bin/sh", "-c", f"tool={COMPILER}\n{IN_AMD_ENVIRONMENT}", "sh", *command]


def _find_compiler() -> Path:
    search = _in_environment(["/bin/sh", "-c", f"command -v {COMPILER}"])
    found = subprocess.run(search, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, encoding="utf-8")
    if found.returncode or not found.stdout.strip():
        raise KilnError(
            f"There is no {COMPILER} on PATH, and no conda environment vitis-ai-tensorflow that has it.\n"
            f"Read AMD's terms ({LICENCE}), then run this in the kit's folder:\n"
            f'  docker run --rm --user "$(id -u):$(id -g)" -v "$PWD:/kit" -w /kit {IMAGE} ./compile'
        )
    return Path(found.stdout.splitlines()[-1])


def _run(command: List[str], folder: Path) -> Tuple[int, str]:
    """Show the tool's output as it comes, and keep it."""
    lines = []
    with subprocess.Popen(
        _in_environment(command),
        cwd=str(folder),
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
    ) as process:
        assert process.stdout is not None
        try:
            for raw in process.stdout:
                line = raw.rstrip().rpartition(b"\r")[2].decode(errors="replace")  # Progress bars redraw with \r.
                print(line, flush=True)
                lines.append(line)
        except BaseException:
            process.kill()  # Or we would wait for a hung tool, though told to stop.
            raise
    return process.returncode, "\n".join(lines)


def _require_success(xmodel: Path, status: int, log: str) -> Dict[str, Any]:
    """Return the tool's meta.json if it finished all its files."""
    if status:
        fault = f"was ended by signal {-status}" if status < 0 else f"failed with exit status {status}"
    elif not xmodel.is_file():
        fault = "exited with 0, but wrote no xmodel"
    elif "[UNILOG][FATAL]" in log:
        fault = "exited with 0, but reported a fatal error"
    else:
        with contextlib.suppress(OSError, ValueError):
            if xmodel.with_name("md5sum.txt").read_text().strip() == file_digest(xmodel, "md5"):
                return dict(json.loads(xmodel.with_name("meta.json").read_text()))
        fault = "exited with 0, but left its files unfinished: no meta.json, or no md5sum.txt that fits the xmodel"
    raise KilnError(
        f"{COMPILER} {fault}. Its last output:\n{last_lines(log)}\n"
        "Check that it is from Vitis AI 2.5 or later, and has enough memory and disk space."
    )
