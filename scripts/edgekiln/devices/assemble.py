"""Adds to a kit all that is the same for every device."""

import shutil
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from edgekiln import runtime
from edgekiln.devices.contents import Contents, Request
from edgekiln.devices.templates import render
from edgekiln.records.verdict import gate_states
from edgekiln.runtime.arrays import Network
from edgekiln.runtime.known import write_answer
from edgekiln.runtime.manifest import FORMAT, seal
from edgekiln.runtime.pictures import read_picture

LABELS = "labels.txt"


def write_kit(folder: Path, request: Request, contents: Contents, network: Network, extra: Mapping[str, Any]) -> None:
    """Complete a folder that the device's `write_files` has filled. `network` runs the kit's model on this host."""
    _write_programs(folder, ["detect", "selftest", *(["compile"] if contents.compiler else [])])
    (folder / LABELS).write_text("".join(f"{label}\n" for label in request.spec.labels), encoding="utf-8")
    verdict = {
        "gates": gate_states(extra.get("gates", [])),
        **{key: extra.get(key) for key in ("accuracy", "judged_by")},
    }
    readme = render(
        "edgekiln.devices", "README.md.j2", request=request, contents=contents, spec=request.spec, **verdict
    )
    (folder / "README.md").write_text(readme, encoding="utf-8")
    # A DPU should match its simulator bit for bit, so there every output value is worth keeping.
    write_answer(folder, read_picture(request.picture), request.spec, network, every_value="dpu" in contents.manifest)
    manifest = {
        "format": FORMAT,
        "kind": "kit" if contents.compiler else "bundle",
        "target": request.target,
        "device": request.device,
        "precision": request.precision,
        "backend": contents.backend,
        "compiler": contents.compiler,
        "model_file": contents.model_file,
        "detector": request.spec.to_json(),
    }
    seal(folder, {**contents.manifest, **extra, **manifest})


def _write_programs(folder: Path, programs: list[str]) -> None:
    (folder / "runtime").mkdir(exist_ok=True)
    for module in Path(runtime.__file__).parent.glob("*.py"):
        shutil.copyfile(module, folder / "runtime" / module.name)
    for program in programs:
        (folder / program).write_text(render("edgekiln.devices", "program.sh.j2", program=program))
        (folder / program).chmod(0o755)
