"""Runs a bundle's frozen graph in TensorFlow 1.15 or 2."""

import os
from pathlib import Path
from typing import Any, Dict, List

import numpy as np

from ...arrays import Array, Network
from ...errors import KilnError, cannot_import
from ...tasks.spec import Spec


def open_backend(folder: Path, manifest: Dict[str, Any]) -> Network:
    return frozen_network(folder / manifest["model_file"], Spec.from_json(manifest["detector"]))


def frozen_network(path: Path, spec: Spec) -> Network:
    tensorflow = import_tensorflow()
    old = tensorflow.compat.v1
    graph = old.Graph()
    try:
        with graph.as_default():
            old.import_graph_def(old.GraphDef.FromString(path.read_bytes()), name="")
        heads = [graph.get_tensor_by_name(name + ":0") for name in spec.tensors]
    except Exception as error:  # protobuf's, TensorFlow's and Python's own
        raise KilnError(
            f"TensorFlow {tensorflow.__version__} cannot load {path}: {error}\n"
            "Run ./selftest to check the files. If they are whole, use TensorFlow 1.15 or later."
        ) from None
    session = old.Session(graph=graph)

    def network(pixels: Array) -> List[Array]:
        return read_outputs(session.run(heads, {"input:0": to_nhwc(pixels)}), spec)

    return network


def import_tensorflow() -> Any:
    os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "2")  # or it prints a screen of notes on GPUs and CPU features
    try:
        import tensorflow
    except ImportError as error:
        raise cannot_import("tensorflow", error, "pip install tensorflow-cpu") from None
    return tensorflow


def to_nhwc(pixels: Array) -> Array:
    return pixels[None].astype(np.float32) / np.float32(255)


def read_outputs(outputs: List[Any], spec: Spec) -> List[Array]:
    """Drop the batch axis. Heads are NHWC, and the outputs of a `tensors` model have the user's own shapes."""
    if spec.task == "tensors":
        return [np.asarray(output)[0] for output in outputs]
    return [np.asarray(output)[0].transpose(2, 0, 1) for output in outputs]
