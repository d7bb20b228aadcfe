"""A DPU, by its fingerprint or arch file, and an xmodel that was compiled for one."""

import os
import re
from dataclasses import asdict
from pathlib import Path
from typing import Any

from edgekiln.config.devices import DEVICES
from edgekiln.devices.vitis.arch import fingerprint_of, is_target_name, read_arch
from edgekiln.devices.vitis.dpu import DEFAULT_OVERLAY, STOCK, Dpu, Engine, stock_fingerprint
from edgekiln.errors import KilnError, did_you_mean
from edgekiln.inspection.description import Description, dimensions
from edgekiln.runtime.backends.vitis.xmodel import Subgraph, read_xmodel


def names_a_dpu(text: str) -> bool:
    """Return whether `--for` was given a board, an arch file or a fingerprint, and not another kind of device."""
    return text in STOCK or (
        text not in DEVICES and (os.path.isfile(text) or text[:1].isdigit() or is_target_name(text))
    )


def find_dpu(text: str, overlay: str | None) -> Dpu:
    """From a board's name, an arch file, a fingerprint, or the name of one of the compiler's targets."""
    if overlay and overlay not in STOCK["kv260"]:
        raise KilnError(f"There is no overlay '{overlay}'. These are: {', '.join(STOCK['kv260'])}.")
    if text in STOCK:
        return Dpu.from_fingerprint(stock_fingerprint(text, overlay))
    if os.path.isfile(text):
        return Dpu.from_fingerprint(read_arch(Path(text), overlay))
    if is_target_name(text):
        return Dpu.from_fingerprint(fingerprint_of(text.upper(), overlay or DEFAULT_OVERLAY))
    if re.fullmatch(r"0[xX][0-9a-fA-F]{1,16}|[1-9][0-9]{16,19}", text):
        return Dpu.from_fingerprint(int(text, 0))
    raise KilnError(
        f"'{text}' is no DPU.{did_you_mean(text, STOCK)} Give a board ({', '.join(STOCK)}), an arch file, or a "
        "fingerprint such as 0x101000016010407, with its 0x."
    )


def describe_dpu(dpu: Dpu) -> Description:
    stock = [
        f"{board} ({overlay})"
        for board, overlays in STOCK.items()
        for overlay, fingerprint in overlays.items()
        if fingerprint == dpu.fingerprint
    ]
    engines = {"conv": dpu.conv, "depthwise": dpu.depthwise, "pool": dpu.pool}
    facts = asdict(dpu) | {name: engine and _engine(engine) for name, engine in engines.items()}
    features = {"channel augmentation": dpu.channel_augmentation, "argmax": dpu.argmax}
    description = Description(
        facts | {"name": dpu.name, "fingerprint": hex(dpu.fingerprint), "stock": stock},
        [
            ("DPU", dpu.name),
            ("Fingerprint", hex(dpu.fingerprint)),
            ("Stock design of", ", ".join(stock) or "no board: give it as the target's `fingerprint:`"),
            ("In parallel", f"{dpu.pixel_parallel} pixels, {dpu.channel_parallel} channels"),
            ("Bank groups", dpu.bank_groups),
            ("Features", ", ".join(name for name, present in features.items() if present) or "none"),
        ],
    )
    description.tables["Engine", "Largest kernel", "Largest stride", "Activations"] = [
        (name, engine.kernel, engine.stride, ", ".join(sorted(engine.activations)))
        for name, engine in engines.items()
        if engine
    ]
    return description


def _engine(engine: Engine) -> dict[str, Any]:
    return asdict(engine) | {"activations": sorted(engine.activations)}


def describe_xmodel(path: Path, wanted: Dpu | None) -> Description:
    xmodel = read_xmodel(path)
    on_dpu, cpu_ops = xmodel.on("DPU"), sorted({op.kind for op in xmodel.cpu_ops})
    dpus = sorted({f"{each.dpu_name} ({each.fingerprint or 0:#x})" for each in on_dpu})
    description = Description(
        {
            "compiled": bool(on_dpu),
            "compiler_version": xmodel.compiler_version,
            "digest": xmodel.digest if on_dpu else None,
            "subgraphs": [_subgraph(each) for each in xmodel.subgraphs],
        },
        [("Compiled for", ", ".join(dpus) or "no DPU")],
    )
    if not on_dpu:
        description.faults.append("It has no DPU subgraph, so a board cannot run it. It must be compiled first.")
        return description
    description.rows += [
        ("Compiler", xmodel.compiler_version or "unknown"),
        ("DPU subgraphs", len(on_dpu)),
        ("On the CPU", ", ".join(cpu_ops) or "nothing"),
        ("Digest", f"{xmodel.digest} (of its instructions and parameters)"),
    ]
    description.tables["", "Tensor", "Shape", "Fix point"] = [
        (role, tensor.name, dimensions(tensor.shape), "float" if tensor.fix_point is None else tensor.fix_point)
        for subgraph in on_dpu
        for role, tensors in (("input", subgraph.inputs), ("output", subgraph.outputs))
        for tensor in tensors
    ]
    if wanted and any(each.fingerprint != wanted.fingerprint for each in on_dpu):
        description.faults.append(
            f"It is compiled for {', '.join(dpus)}, and {wanted} would refuse it. Build it again with "
            f"`fingerprint: {wanted.fingerprint:#x}`."
        )
    return description


def _subgraph(subgraph: Subgraph) -> dict[str, Any]:
    return subgraph._asdict() | {
        "fingerprint": subgraph.fingerprint and hex(subgraph.fingerprint),
        "ops": len(subgraph.ops),
        "inputs": [tensor._asdict() for tensor in subgraph.inputs],
        "outputs": [tensor._asdict() for tensor in subgraph.outputs],
    }
