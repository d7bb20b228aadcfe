"""Any ONNX file."""

import shlex
from collections.abc import Sequence
from pathlib import Path

from edgekiln.config.devices import DEVICES
from edgekiln.devices.lint.findings import Finding
from edgekiln.devices.lint.inspection import ONNX_DEVICES, inspect_onnx, onnx_runtimes
from edgekiln.devices.vitis.dpu import Dpu
from edgekiln.errors import KilnError
from edgekiln.inspection.description import Description, dimensions
from edgekiln.inspection.fit import add_fit
from edgekiln.inspection.imported import add_import, refusal
from edgekiln.inspection.layers import add_layers
from edgekiln.sources.onnx.read import read_model


def describe_onnx(
    path: Path, device: str | None, dpu: Dpu | None, size: Sequence[int] | None, list_layers: bool
) -> Description:
    """A runtime that takes ONNX judges the file as it is. Any other device judges what a build would make of it."""
    is_converted = bool(dpu) or (device in DEVICES and device not in ONNX_DEVICES)
    description = _describe_file(path, None if is_converted else device, verdict=not is_converted)
    try:
        imported = read_model(path, size=size)
    except KilnError as error:
        description.facts["model"] = None
        is_needed = is_converted or size or list_layers
        (description.faults if is_needed else description.notes).append(f"edgekiln cannot build from it: {error}")
        return description
    add_import(description, imported)
    add_layers(description, imported.model, list_layers)
    if is_converted:  # the importer mends these, or it would have refused the file
        description.notes, description.faults = [*description.notes, *description.faults], []
    if dpu:
        add_fit(description, imported.model, dpu, device)
    elif device and is_converted:
        reason = refusal(imported, device)
        (description.faults if reason else description.notes).append(reason or f"It can be built for {device}.")
    elif device and description.faults and not refusal(imported, device := onnx_runtimes()[device]):
        command = shlex.join(["edgekiln", "add", str(path), "--device", device])
        description.notes.append(f"edgekiln can rewrite it for {device}: {command}")
    return description


def _describe_file(path: Path, device: str | None, verdict: bool) -> Description:
    found = inspect_onnx(path, device)
    rows = [
        ("Opset", f"{found.opset or 'none'} (IR version {found.ir_version})"),
        ("Producer", found.producer),
        ("Layout", f"{found.layout}. {found.layout_note}"),
    ]
    description = Description(found.to_json(), [*rows], faults=[_sentences(each) for each in found.faults])
    description.tables["", "Tensor", "Type", "Shape in the file", "In the runtime"] = [
        (role, port.name, port.type, dimensions(port.shape), dimensions(port.runtime_shape))
        for role, ports in (("input", found.inputs), ("output", found.outputs))
        for port in ports
    ]
    description.notes = [f"warning: {_sentences(each)}" for each in found.findings if each.severity == "warning"]
    if verdict and not found.faults:
        more = f" for {device}." if device else ". Add --for DEVICE to judge it for a runtime."
        description.notes.append(f"No fault was found{more}")
    return description


def _sentences(finding: Finding) -> str:
    others = f" and {finding.count - 1} more" if finding.count > 1 else ""
    place = f"{finding.node}{others}: " if finding.node else ""
    return f"{place}{finding.problem}\n  {finding.advice}"
