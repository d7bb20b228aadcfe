"""The DPU's part of a kit: what vai_c needs, and what Vitis AI Library and smartcam need beside the xmodel."""

import json
import shutil
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from edgekiln.devices.contents import Contents, Kit, KitRequest
from edgekiln.devices.templates import render
from edgekiln.devices.vitis import smartcam
from edgekiln.devices.vitis.check_limits import check_limits
from edgekiln.devices.vitis.cpp import cpp_parts
from edgekiln.devices.vitis.dpu import STOCK, Dpu
from edgekiln.devices.vitis.fix_reader import STAGES, read_fixed, read_stages
from edgekiln.devices.vitis.fix_writer import output_names
from edgekiln.devices.vitis.graph_files import describe_tensor, read_network
from edgekiln.devices.vitis.library import Decoding, choose_decoding
from edgekiln.devices.vitis.number_format import DPU_LIMITS
from edgekiln.devices.vitis.prototxt import layer_names, make_prototxt
from edgekiln.devices.vitis.speed import estimate
from edgekiln.devices.vitis.toolchain import QUANTIZED_GRAPH, QUANTIZER
from edgekiln.model.activations import HARD_SWISH
from edgekiln.model.fixed import FixedModel
from edgekiln.model.graph import INPUT
from edgekiln.records.verdict import GateRecord, Speed
from edgekiln.runtime.backends.vitis.compile import IMAGE, LICENCE
from edgekiln.runtime.backends.vitis.stages import Stage
from edgekiln.runtime.tasks.spec import Spec

_ONE_GRAPH = "Vitis AI Library runs one graph, and this model has several, with attention on the CPU between them."


def estimate_speed(file: Path, spec: Spec, board: Mapping[str, Any]) -> Speed:
    return estimate(read_fixed(file, spec).model, Dpu.from_fingerprint(board["fingerprint"]), board["device"])


def limit_gates(file: Path, spec: Spec, quantizer: str) -> list[GateRecord]:
    if faults := check_limits(read_fixed(file, spec), vai_q=quantizer == QUANTIZER):
        summary = f"The graph breaks {len(faults)} of the DPU's limits: {'; '.join(faults[:5])}."
    else:
        summary = "Every fix position and shift in the graph is within the DPU's limits."
    return [GateRecord(name="DPU limits", state="failed" if faults else "passed", summary=summary)]


def write_files(folder: Path, request: KitRequest) -> Contents:
    """`request.settings["fingerprint"]` is the DPU's, as an int."""
    dpu = Dpu.from_fingerprint(request.settings["fingerprint"])
    stages = read_stages(request.file)
    section = _describe(read_fixed(request.file, request.spec), dpu, stages)
    for name in [STAGES, *(stage["graph"] for stage in stages if "graph" in stage)] if stages else ():
        shutil.copyfile(request.file.with_name(name), folder / name)
    shutil.copyfile(request.file, folder / QUANTIZED_GRAPH)
    _write_json(folder / "arch.json", {"fingerprint": section["fingerprint"]})

    chosen = _ONE_GRAPH if stages else choose_decoding(request.spec, dpu)
    no_prototxt = chosen if isinstance(chosen, str) else _input_overflows(section["input"]["fix_point"])
    decoding = chosen if isinstance(chosen, Decoding) and not no_prototxt else None
    # Only at the finest position does smartcam's scaler give the input that the gate scored.
    with_smartcam = request.spec.bgr and section["input"]["fix_point"] == DPU_LIMITS.input_position
    if decoding:
        _write_library_files(folder, request, section, decoding, with_smartcam)
    section |= {"prototxt": None if no_prototxt else f"{request.target}.prototxt", "no_prototxt": no_prototxt}
    readme = render(
        __package__,
        "README.md.j2",
        target=request.target,
        kria=request.device == "kv260",
        spec=request.spec,
        decoding=decoding,
        smartcam=with_smartcam,
        smartcam_design=dpu.fingerprint == STOCK["kv260"]["smartcam"],
        image=IMAGE,
        licence=LICENCE,
        dpu=section,
    )
    return Contents(
        QUANTIZED_GRAPH,
        backend="vart",
        readme=readme,
        compiler="vitis",
        manifest={"dpu": section},
        format=2 if stages else 1,
        bit_exact=True,
        cpp=cpp_parts(request.target, QUANTIZED_GRAPH, section),
    )


def _describe(fixed: FixedModel, dpu: Dpu, stages: list[Stage]) -> dict[str, Any]:
    """What the xmodel must be like. Outputs are in the order of the spec's tensors."""
    heads = zip(layer_names(output_names(fixed)), fixed.model.outputs, strict=True)
    outputs = [{"layer_name": layer_name, **describe_tensor(fixed, name)} for layer_name, name in heads]
    staged = {each["tensor"]: each for stage in stages for each in stage["outputs"]}
    return {
        "fingerprint": f"{dpu.fingerprint:#x}",
        "name": dpu.name,
        "input": describe_tensor(fixed, INPUT),
        "outputs": [staged[name] for name in fixed.model.outputs] if stages else outputs,
        "hard_swish": any(node.activation == HARD_SWISH for node in fixed.model.nodes),
        **({"stages": stages} if stages else {}),
    }


def _input_overflows(position: int) -> str | None:
    if position <= DPU_LIMITS.input_position:
        return None
    return (
        f"The input has fix point {position}, at which Vitis AI Library would wrap bright pixels round to negative "
        "values. Calibrate with pictures that use the whole range of brightness."
    )


def _write_library_files(
    folder: Path, request: KitRequest, section: dict[str, Any], decoding: Decoding, with_smartcam: bool
) -> None:
    target = request.target
    layers = [output["layer_name"] for output in section["outputs"]]
    strides = [request.spec.width / output["shape"][2] for output in section["outputs"]]
    prototxt = make_prototxt(target, request.spec, layers, decoding, strides)
    (folder / f"{target}.prototxt").write_text(prototxt.wrapped)
    (folder / f"{target}.bare.prototxt").write_text(prototxt.bare)
    script = render(__package__, "install.sh.j2", target=target, smartcam=smartcam.HOME if with_smartcam else None)
    (folder / "install").write_text(script)
    (folder / "install").chmod(0o755)
    if with_smartcam:
        (folder / "smartcam").mkdir(exist_ok=True)
        for name, data in smartcam.smartcam_files(target, request.spec.labels, section["input"]["fix_point"]).items():
            _write_json(folder / "smartcam" / name, data)


def _write_json(path: Path, data: dict[str, Any]) -> None:
    path.write_text(json.dumps(data, indent=2, ensure_ascii=False) + "\n", encoding="utf-8")


KIT = Kit(read_network, write_files, own_gates=limit_gates, estimate_speed=estimate_speed)
