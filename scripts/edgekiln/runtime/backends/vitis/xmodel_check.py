"""Whether an xmodel is the one that a kit asked for. The compiler writes a file even when it is of no use."""

from typing import Any, Dict, List, Optional, Sequence

from ...errors import KilnError
from .stages import PICTURE, Stage, tensor_name
from .xmodel import Subgraph, XirTensor, Xmodel

_SHOWN = 8


def check_xmodel(xmodel: Xmodel, dpu: Dict[str, Any], name: str, log: str = "", stage: Optional[Stage] = None) -> None:
    """Raise KilnError unless the file fits `dpu`, that section of a manifest, or one stage of it.

    `log` is what the compiler printed.
    """
    if not xmodel.subgraphs:
        raise KilnError(f"{name} is not compiled: it has no subgraphs. It must go through AMD's compiler, vai_c.")
    for subgraph in xmodel.on("DPU"):
        if subgraph.fingerprint != int(dpu["fingerprint"], 16):
            raise KilnError(
                f"{name} is compiled for fingerprint {subgraph.fingerprint or 0:#x} ({subgraph.dpu_name}), but the "
                f"target's DPU has {dpu['fingerprint']}. VART would abort on the board.\n"
                "Compile it with the kit's arch.json, in a Vitis AI release that knows this DPU."
            )
    _check_partition(xmodel, name, log, dpu.get("hard_swish", False))
    _check_tensors(xmodel.on("DPU")[0], stage or {"inputs": [dpu["input"]], "outputs": dpu["outputs"]}, name)


def match_outputs(layer_names: Sequence[str], names: Sequence[str], where: str) -> List[int]:
    """Which of `names` each layer name selects. Vitis AI Library takes the first that contains it, and never checks."""
    chosen = []
    for layer_name in layer_names:
        matches = [index for index, name in enumerate(names) if layer_name in name]
        if len(matches) != 1:
            raise KilnError(
                f"{where}: the layer name '{layer_name}' must match one output, but matches {len(matches)} of these: "
                f"{', '.join(names)}.\nThe heads cannot be told apart. Was the file made from this kit's graph?"
            )
        chosen.append(matches[0])
    if sorted(chosen) != list(range(len(names))):
        raise KilnError(
            f"{where} has the outputs {', '.join(names)}; expected one for each of {', '.join(layer_names)}.\n"
            "Was the file made from this kit's graph?"
        )
    return chosen


def _check_partition(xmodel: Xmodel, name: str, log: str, has_replacement: bool) -> None:
    count = len(xmodel.on("DPU"))
    stranded = [f"{op.name} ({op.kind})" for op in xmodel.cpu_ops if op.kind != "fix2float"]
    if count == 1 and not stranded:
        return
    lines = [f"{name} has {count} DPU subgraph{'' if count == 1 else 's'}; the whole network must be in exactly one."]
    if stranded:
        lines += ["These ops were left to the CPU, where nothing would run them:", *_some(stranded)]
    reasons = [line.strip() for line in log.splitlines() if "assigned to CPU" in line or "allocated to CPU" in line]
    if reasons:
        lines += ["vai_c said:", *_some(reasons)]
    if has_replacement:
        lines.append(
            "The model's SiLU or Mish became hard-swish, which some releases of the compiler leave on the CPU as "
            "hard-sigmoid and mul. If those are the ops above, set the target's `replace_activations: leaky`."
        )
    advice = "Otherwise replace" if has_replacement else "Replace"
    lines.append(f"{advice} those layers in the model, or build for a DPU that has them.")
    raise KilnError("\n".join(lines))


def _some(lines: List[str]) -> List[str]:
    more = [f"and {len(lines) - _SHOWN} more"] if len(lines) > _SHOWN else []
    return [f"  {line}" for line in lines[:_SHOWN] + more]


def match_tensors(expected: Sequence[Dict[str, Any]], names: Sequence[str], where: str) -> List[int]:
    """The same for a stage's inputs or outputs. The picture needs no name."""
    if [tensor_name(each) for each in expected] != [PICTURE]:
        return match_outputs([each["layer_name"] for each in expected], names, where)
    if len(names) != 1:
        raise KilnError(f"{where} has {len(names)} inputs; expected one. Was it made from this kit's graph?")
    return [0]


def _check_tensors(subgraph: Subgraph, stage: Stage, name: str) -> None:
    for role, tensors in (("input", subgraph.inputs), ("output", subgraph.outputs)):
        order = match_tensors(stage[f"{role}s"], [tensor.name for tensor in tensors], name)
        for index, expected in zip(order, stage[f"{role}s"]):
            _check_tensor(tensors[index], expected, f"{name}: the {role}")


def _check_tensor(tensor: XirTensor, expected: Dict[str, Any], where: str) -> None:
    if list(tensor.shape) != expected["shape"] or tensor.fix_point != expected["fix_point"]:
        raise KilnError(
            f"{where} {tensor.name} has shape {list(tensor.shape)} and fix point {tensor.fix_point}; expected "
            f"{expected['shape']} and {expected['fix_point']}.\n"
            "It is not the network that was scored. Compile this kit's graph with Vitis AI 2.5 or later."
        )
