"""The files of a quantized model: one graph, or one for each DPU stage and a list that chains them."""

from pathlib import Path
from typing import Any

from edgekiln.devices.vitis.attention import attention_of
from edgekiln.devices.vitis.fix_reader import STAGES, read_fixed, read_stages
from edgekiln.devices.vitis.fix_writer import ACTIVATION_SUFFIX, stage_input, write_fixed
from edgekiln.devices.vitis.prototxt import layer_names
from edgekiln.devices.vitis.stages import split_stages
from edgekiln.formats.onnx.integer import fixed_network, fixed_part
from edgekiln.model.fixed import FixedModel
from edgekiln.model.nodes import Opaque
from edgekiln.records.files import write_json
from edgekiln.runtime.arrays import Network
from edgekiln.runtime.backends.vitis.chain import Chain
from edgekiln.runtime.backends.vitis.stages import Stage
from edgekiln.runtime.tasks.spec import Spec


def write_graphs(fixed: FixedModel, path: Path) -> list[Path]:
    """Write the first stage to `path`, and return the files that were written beside it."""
    if not any(isinstance(node, Opaque) for node in fixed.model.nodes):
        write_fixed(fixed, path)
        return []
    (fixed, stages), entries, files = split_stages(fixed), [], list[Path]()
    for stage in stages:
        entry: Stage = {
            key: [{"tensor": name, **describe_tensor(fixed, name)} for name in names]
            for key, names in (("inputs", stage.inputs), ("outputs", stage.outputs))
        }
        entries.append(entry)
        if stage.on_host:
            entry["attention"] = attention_of(fixed.model, stage.nodes[0])
            continue
        files.append(path.with_stem(f"{path.stem}_{len(files) + 1}") if files else path)
        write_fixed(fixed, files[-1], stage)
        entry["graph"] = files[-1].name
        names = [stage_input(index, stage) for index in range(len(stage.inputs))]
        names += layer_names([name + ACTIVATION_SUFFIX for name in stage.outputs])
        for tensor, name in zip(entry["inputs"] + entry["outputs"], names, strict=True):
            tensor["layer_name"] = name
    write_json(path.with_name(STAGES), entries)
    return [*files[1:], path.with_name(STAGES)]


def describe_tensor(fixed: FixedModel, name: str) -> dict[str, Any]:
    channels, height, width = fixed.model.shapes[name]
    return {"shape": [1, height, width, channels], "fix_point": fixed.fixes[name].output}


def read_network(path: Path, spec: Spec) -> Network:
    """Simulate the graphs, and compute what lies between them with the bundle's own code."""
    fixed, stages = read_fixed(path, spec), read_stages(path)
    if not stages:
        return fixed_network(fixed)
    runners = {
        stage["graph"]: fixed_part(fixed, *([each["tensor"] for each in stage[key]] for key in ("inputs", "outputs")))
        for stage in stages
        if "graph" in stage
    }
    return Chain(stages, [{"tensor": name, **describe_tensor(fixed, name)} for name in fixed.model.outputs], runners)
