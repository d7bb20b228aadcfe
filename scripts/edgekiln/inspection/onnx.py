"""Any ONNX file."""

from pathlib import Path

from edgekiln.devices.lint.findings import Finding
from edgekiln.devices.lint.inspection import inspect_onnx
from edgekiln.inspection.description import Description, dimensions


def describe_onnx(path: Path, device: str | None) -> Description:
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
    if not found.faults:
        more = f" for {device}." if device else ". Add --for DEVICE to judge it for a runtime."
        description.notes.append(f"No fault was found{more}")
    return description


def _sentences(finding: Finding) -> str:
    others = f" and {finding.count - 1} more" if finding.count > 1 else ""
    place = f"{finding.node}{others}: " if finding.node else ""
    return f"{place}{finding.problem}\n  {finding.advice}"
