"""The DPU's part of a kit: what vai_c needs, and what Vitis AI Library and smartcam need beside the xmodel."""

import json
import shutil
from pathlib import Path
from typing import Any

from edgekiln.devices.contents import Contents, Kit, KitRequest
from edgekiln.devices.templates import render
from edgekiln.devices.vitis import smartcam
from edgekiln.devices.vitis.check_limits import check_limits
from edgekiln.devices.vitis.dpu import STOCK, Dpu
from edgekiln.devices.vitis.fix_reader import read_fixed
from edgekiln.devices.vitis.fix_writer import output_names
from edgekiln.devices.vitis.library import Decoding, choose_decoding
from edgekiln.devices.vitis.number_format import DPU_LIMITS
from edgekiln.devices.vitis.prototxt import layer_names, make_prototxt
from edgekiln.devices.vitis.toolchain import QUANTIZED_GRAPH, QUANTIZER
from edgekiln.formats.onnx.fixed import fixed_network
from edgekiln.model.fixed import FixedModel
from edgekiln.model.graph import INPUT
from edgekiln.records.verdict import GateRecord
from edgekiln.runtime.arrays import Network
from edgekiln.runtime.backends.vitis.compile import IMAGE, LICENCE
from edgekiln.runtime.tasks.spec import Spec


def read_network(file: Path, spec: Spec) -> Network:
    return fixed_network(read_fixed(file, spec))


def limit_gates(file: Path, spec: Spec, quantizer: str) -> list[GateRecord]:
    if faults := check_limits(read_fixed(file, spec), vai_q=quantizer == QUANTIZER):
        summary = f"The graph breaks {len(faults)} of the DPU's limits: {'; '.join(faults[:5])}."
    else:
        summary = "Every fix position and shift in the graph is within the DPU's limits."
    return [GateRecord(name="DPU limits", state="failed" if faults else "passed", summary=summary)]


def write_files(folder: Path, request: KitRequest) -> Contents:
    """`request.settings["fingerprint"]` is the DPU's, as an int."""
    dpu = Dpu.from_fingerprint(request.settings["fingerprint"])
    section = _describe(read_fixed(request.file, request.spec), dpu)
    shutil.copyfile(request.file, folder / QUANTIZED_GRAPH)
    _write_json(folder / "arch.json", {"fingerprint": section["fingerprint"]})

    chosen = choose_decoding(request.spec, dpu)
    no_prototxt = chosen if isinstance(chosen, str) else _input_overflows(section["input"]["fix_point"])
    decoding = chosen if isinstance(chosen, Decoding) and not no_prototxt else None
    # Smartcam stretches each frame in the FPGA, and the library's letterbox would then scale it a second time.
    with_smartcam = request.device == "kv260" and decoding is Decoding.YOLOV3 and request.spec.fit == "stretch"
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
        QUANTIZED_GRAPH, backend="vart", readme=readme, compiler="vitis", manifest={"dpu": section}, bit_exact=True
    )


def _describe(fixed: FixedModel, dpu: Dpu) -> dict[str, Any]:
    """What the xmodel must be like. Outputs are in the order of the spec's tensors."""

    def tensor(name: str) -> dict[str, Any]:
        channels, height, width = fixed.model.shapes[name]
        return {"shape": [1, height, width, channels], "fix_point": fixed.fixes[name].output}

    heads = zip(layer_names(output_names(fixed)), fixed.model.outputs, strict=True)
    return {
        "fingerprint": f"{dpu.fingerprint:#x}",
        "name": dpu.name,
        "input": tensor(INPUT),
        "outputs": [{"layer_name": layer_name, **tensor(name)} for layer_name, name in heads],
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


KIT = Kit(read_network, write_files, own_gates=limit_gates)
