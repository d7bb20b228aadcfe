"""A model as one file between steps: an .npz of the arrays, with the rest as JSON. Equal models give equal bytes."""

import json
from dataclasses import astuple, fields
from pathlib import Path
from typing import Any

import numpy as np

from edgekiln.model.activations import Activation
from edgekiln.model.graph import Model, Tail
from edgekiln.model.nodes import KINDS, Pads, Shape
from edgekiln.runtime.tasks.spec import Spec

_NOTES = ("license", "original")
_FROM_JSON = {
    "inputs": tuple,
    "stride": tuple,
    "pads": Pads._make,
    "result": Shape._make,
    "activation": lambda value: Activation(*value),
}


def save_model(model: Model, path: Path) -> None:
    arrays: dict[str, Any] = {}
    nodes = []
    for node in model.nodes:
        entry: dict[str, Any] = {"kind": type(node).__name__}
        for field in fields(node):
            value = getattr(node, field.name)
            if isinstance(value, np.ndarray):
                arrays[f"{node.name}:{field.name}"] = np.ascontiguousarray(value)
            elif isinstance(value, bytes):
                arrays[f"{node.name}:{field.name}"] = np.frombuffer(value, np.uint8)
            else:
                entry[field.name] = astuple(value) if isinstance(value, Activation) else value
        nodes.append(entry)
    graph: dict[str, Any] = {"source": model.source, "spec": model.spec.to_json(), "nodes": nodes}
    graph |= {key: value for key in _NOTES if (value := getattr(model, key))}
    if model.tail:
        graph["tail"], arrays["tail"] = model.tail.inputs, np.frombuffer(model.tail.onnx, np.uint8)
    text = json.dumps(graph)
    with path.open("wb") as file:
        np.savez(file, graph=np.frombuffer(text.encode(), np.uint8), **arrays)


def load_model(path: Path) -> Model:
    with np.load(path) as stored:
        graph = json.loads(stored["graph"].tobytes())
        nodes = []
        for entry in graph["nodes"]:
            kind = KINDS[entry.pop("kind")]
            values = {key: _FROM_JSON[key](value) if key in _FROM_JSON else value for key, value in entry.items()}  # type: ignore[operator]
            arrays = {
                field.name: stored[f"{entry['name']}:{field.name}"] for field in fields(kind) if field.name not in entry
            }
            arrays |= {key: array.tobytes() for key, array in arrays.items() if array.dtype == np.uint8}
            nodes.append(kind(**values, **arrays))
        tail = Tail(tuple(graph["tail"]), stored["tail"].tobytes()) if "tail" in graph else None
    notes = {key: graph[key] for key in _NOTES if key in graph}
    return Model(tuple(nodes), Spec.from_json(graph["spec"]), graph["source"], tail, **notes)
