"""The stages that a manifest lists. This needs no numpy, which the compiler's Python may lack."""

from typing import Any, Dict, List, Mapping, Sequence

Stage = Dict[str, Any]  # `inputs`, `outputs`, and either a `graph` or the settings of an `attention`
PICTURE = "input"


def stages_of(manifest: Mapping[str, Any]) -> List[Stage]:
    """Return the stages in running order. A manifest lists them only where there are several."""
    dpu = manifest["dpu"]
    if "stages" in dpu:
        return list(dpu["stages"])
    return [{"graph": manifest["model_file"], "inputs": [dpu["input"]], "outputs": dpu["outputs"]}]


def tensor_name(tensor: Mapping[str, Any]) -> str:
    """Return the name by which one stage's output is another's input."""
    return str(tensor.get("tensor", tensor.get("layer_name", PICTURE)))


def xmodel_names(target: str, stages: Sequence[Stage]) -> Dict[str, str]:
    """Return the name of the xmodel that is compiled from each graph."""
    graphs = [stage["graph"] for stage in stages if "graph" in stage]
    numbered = enumerate(graphs, 1)
    return {graph: f"{target}{f'_stage{number}' if graphs[1:] else ''}.xmodel" for number, graph in numbered}
