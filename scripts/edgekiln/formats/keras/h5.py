"""Builds a model in Keras, saves it as .h5, and runs such a file. Needs TensorFlow and h5py.

Keras 3's own .h5 files do not load in Keras 2. Every Keras reads the layout of TF 1.15's, so that is what is written.
"""

import json
import warnings
from pathlib import Path
from typing import Any

import numpy as np

from edgekiln.formats.keras.layers import to_layers
from edgekiln.formats.keras.scope import Layer
from edgekiln.model.graph import INPUT, Model
from edgekiln.runtime.arrays import Network
from edgekiln.runtime.backends.tensorflow.run import import_tensorflow, read_outputs, to_nhwc
from edgekiln.runtime.tasks.spec import Spec

_OLDEST_KERAS = b"2.2.4-tf"
_OLD_SPELLING = ".*`(alpha|input_shape)`.*deprecated"


def write_h5(model: Model, path: Path) -> None:
    """One NHWC input in 0..1, and the outputs that the frozen graph has. Equal models give equal bytes."""
    import h5py

    layers = to_layers(model)
    built = _build(model, layers)
    with h5py.File(path, "w") as file:
        weights = file.create_group("model_weights")
        # Text is stored as bytes, because older Keras decodes whatever it reads.
        file.attrs["model_config"] = json.dumps(_config(model, layers)).encode()
        for group in (file, weights):
            group.attrs.update(keras_version=_OLDEST_KERAS, backend=b"tensorflow")
        # Keras pairs stored weights with layers by position, in an order that it works out from the graph.
        weighted = [layer for layer in built.layers if layer.weights]
        _store_names(weights, "layer_names", [layer.name for layer in weighted])
        for layer in weighted:
            group = weights.create_group(layer.name)
            names = [f"{layer.name}/{weight.name}:0" for weight in layer.weights]
            _store_names(group, "weight_names", names)
            for name, values in zip(names, layer.get_weights(), strict=True):
                group.create_dataset(name, data=values, track_times=False)


def h5_network(path: Path, spec: Spec) -> Network:
    """A function from prepared pixels to the file's outputs. A head's are channels x height x width."""
    keras = import_tensorflow().keras
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", _OLD_SPELLING)
        loaded = keras.models.load_model(path, compile=False)
    # Unlike a plain call, `predict` goes through TensorFlow's graph optimizer, as most users' programs do.
    return lambda pixels: read_outputs(keras.tree.flatten(loaded.predict_on_batch(to_nhwc(pixels))), spec)


def _build(model: Model, layers: list[Layer]) -> Any:
    keras = import_tensorflow().keras
    tensors = {INPUT: keras.Input(_input_shape(model), name=INPUT)}
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", _OLD_SPELLING)
        for layer in layers:
            made = getattr(keras.layers, layer.kind)(name=layer.name, **layer.options)
            sources = [tensors[name] for name in layer.inputs]
            tensors[layer.name] = made(sources if len(sources) > 1 else sources[0])
            made.set_weights(layer.weights)
    return keras.Model(tensors[INPUT], [tensors[name] for name in model.spec.tensors])


def _input_shape(model: Model) -> tuple[int, int, int]:
    return model.spec.height, model.spec.width, model.spec.channels


def _config(model: Model, layers: list[Layer]) -> dict[str, Any]:
    source = Layer("InputLayer", INPUT, (), {"batch_input_shape": (None, *_input_shape(model))}, ())
    entries = [
        {
            "class_name": layer.kind,
            "name": layer.name,
            "config": {"name": layer.name, "dtype": "float32", **layer.options},
            "inbound_nodes": [[[name, 0, 0, {}] for name in layer.inputs]] if layer.inputs else [],
        }
        for layer in (source, *layers)
    ]
    outputs = [[name, 0, 0] for name in model.spec.tensors]
    return {
        "class_name": "Model",
        "config": {"name": "detector", "layers": entries, "input_layers": [[INPUT, 0, 0]], "output_layers": outputs},
    }


def _store_names(group: Any, key: str, names: list[str]) -> None:
    """An attribute holds at most 64 KiB, so Keras also reads a list from key0, key1 and so on."""
    chunks = [names[start : start + 500] for start in range(0, len(names), 500)]
    for index, chunk in enumerate(chunks):
        group.attrs[f"{key}{index if len(chunks) > 1 else ''}"] = np.array([name.encode() for name in chunk])
