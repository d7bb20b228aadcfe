"""The quantized graph of a DPU's kit."""

from pathlib import Path

from edgekiln.devices.vitis.check_limits import check_limits
from edgekiln.devices.vitis.dpu import STOCK, Dpu
from edgekiln.devices.vitis.fix_reader import read_fixed, read_stages
from edgekiln.devices.vitis.graph_files import describe_tensor
from edgekiln.devices.vitis.speed import estimate
from edgekiln.inspection.description import Description, dimensions
from edgekiln.inspection.layers import add_layers
from edgekiln.model.graph import INPUT
from edgekiln.records.speed import describe_speed


def describe_fixed(path: Path, dpu: Dpu | None, board: str | None, list_layers: bool) -> Description:
    fixed, graphs = read_fixed(path), [stage["graph"] for stage in read_stages(path) if "graph" in stage]
    model, tensors = fixed.model, {name: describe_tensor(fixed, name) for name in (INPUT, *fixed.model.outputs)}
    description = Description(
        {
            "parameters": model.parameters,
            "operations": model.operations,
            "tensors": tensors,
            "graphs": graphs or [path.name],
        },
        [
            ("Graph", f"INT8, for AMD's compiler: {', '.join(graphs or [path.name])}"),
            ("Parameters", f"{model.parameters:,}"),
            ("Operations", f"{model.operations:,} a picture"),
        ],
    )
    description.tables["Tensor", "Shape", "Fix point"] = [
        (name, dimensions(each["shape"]), each["fix_point"]) for name, each in tensors.items()
    ]
    add_layers(description, model, list_layers)
    description.faults += check_limits(fixed, vai_q=True)  # the file does not say which quantizer wrote it
    if dpu:
        speed = description.facts["speed"] = estimate(model, dpu, board if board in STOCK else "kv260")
        description.notes.append("\n  ".join([describe_speed(speed), *speed["caveats"]]))
    return description
