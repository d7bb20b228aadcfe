"""A TensorFlow bundle: the frozen graph, which `detect` runs, and the same model as a Keras file."""

import shutil
from pathlib import Path

from edgekiln.devices.contents import Contents, Kit, KitRequest
from edgekiln.devices.templates import render
from edgekiln.devices.tensorflow.export import KERAS_FILE
from edgekiln.formats.keras.h5 import h5_network
from edgekiln.runtime.arrays import Network
from edgekiln.runtime.backends.tensorflow.run import frozen_network
from edgekiln.runtime.tasks.spec import Spec


def read_network(file: Path, spec: Spec) -> Network:
    return frozen_network(file, spec)


def read_keras_network(file: Path, spec: Spec) -> Network:
    """Takes the frozen graph's path, as `read_network` does, and runs the Keras file beside it."""
    return h5_network(file.parent / KERAS_FILE, spec)


def write_files(folder: Path, request: KitRequest) -> Contents:
    frozen, keras = f"{request.target}.pb", f"{request.target}.h5"
    shutil.copyfile(request.file, folder / frozen)
    shutil.copyfile(request.file.parent / KERAS_FILE, folder / keras)
    readme = render("edgekiln.devices.tensorflow", "README.md.j2", frozen=frozen, keras=keras, spec=request.spec)
    return Contents(frozen, "tensorflow", readme, manifest={"tensorflow": {"keras_file": keras}})


KIT = Kit(read_network, write_files, other_networks={".h5": read_keras_network})
