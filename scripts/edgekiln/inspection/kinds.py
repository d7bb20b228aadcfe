"""Tells what kind of thing a user has named, and has it described. Each describer is imported only if it is needed."""

import os
import re
from pathlib import Path

from edgekiln.config.fields import not_found
from edgekiln.devices.vitis.arch import is_target_name
from edgekiln.errors import KilnError
from edgekiln.inspection import dpu
from edgekiln.inspection.description import Description
from edgekiln.runtime.bundle.manifest import MANIFEST
from edgekiln.sources.onnx.other_formats import advice_by_content, advice_by_name
from edgekiln.store.archives import is_archive

_KINDS = {".cfg": "cfg", ".onnx": "ONNX file", ".xmodel": "xmodel"}


def kind_of(thing: str, choices: str) -> str:
    path = Path(thing)
    if not os.path.exists(path):
        if re.fullmatch(r"0[xX]\w*|\d{15,20}", thing) or is_target_name(thing):
            return "DPU"
        raise KilnError(not_found(os.path.abspath(path)))
    if path.is_file() and path.suffix.lower() in _KINDS:
        return _KINDS[path.suffix.lower()]
    if path.is_file() and path.suffix.lower() == ".pb" and _is_quantized(path):
        return "quantized graph"
    if path.is_file() and path.suffix.lower() != ".weights" and (advice := advice_by_name(thing)):
        raise KilnError(advice)
    if path.is_dir() or is_archive(path):
        return "bundle"
    if path.name == MANIFEST:
        raise KilnError(f"{path} is part of a kit or bundle. Inspect its folder, {path.parent}.")
    with path.open("rb") as file:
        start = file.read(1 << 16)
    if re.search(rb"\[net(work)?\]", start):
        return "cfg"
    if path.suffix.lower() == ".json" or re.search(rb"""["'](fingerprint|target|kernels)["']|xdputil""", start):
        return "DPU"
    if advice := advice_by_content(thing, start):
        raise KilnError(advice)
    raise KilnError(f"{path} is not a kind of file that can be inspected. These are:\n  {choices}")


def _is_quantized(graph: Path) -> bool:
    """Every graph for a DPU has a FixNeuron among its first nodes, or straight after the first layer's weights."""
    with graph.open("rb") as file:
        return b"FixNeuron" in file.read(64 << 20)


def describe(
    kind: str, thing: str, device: str | None, overlay: str | None, size: tuple[int, int] | None, layers: bool
) -> Description:
    if kind == "DPU":
        return dpu.describe_dpu(dpu.find_dpu(thing, overlay))
    if kind == "bundle":
        from edgekiln.inspection.bundle import describe_bundle

        return describe_bundle(Path(thing))
    if overlay and not device:
        raise KilnError("--overlay says which design a board has. Name the board too, as in --for kv260.")
    if kind == "ONNX file":
        from edgekiln.inspection.onnx import describe_onnx

        board = dpu.find_dpu(device, overlay) if device and (overlay or dpu.names_a_dpu(device)) else None
        return describe_onnx(Path(thing), device, board, size, layers)
    wanted = dpu.find_dpu(device, overlay) if device else None
    if kind == "xmodel":
        return dpu.describe_xmodel(Path(thing), wanted)
    if kind == "quantized graph":
        from edgekiln.inspection.fixed import describe_fixed

        return describe_fixed(Path(thing), wanted, device, layers)
    from edgekiln.inspection.cfg import describe_cfg

    return describe_cfg(Path(thing), size, wanted, layers, device)
