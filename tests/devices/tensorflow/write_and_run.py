"""For current TensorFlow: in each folder given, write model.pb and model.h5, and run them as the build does."""

import sys
from pathlib import Path

import numpy as np

from edgekiln.devices.tensorflow import kit
from edgekiln.devices.tensorflow.export import write_tensorflow
from edgekiln.model.files import load_model

for folder in map(Path, sys.argv[1:]):
    print(folder, file=sys.stderr)
    model = load_model(folder / "model.npz")
    write_tensorflow(model, folder / "model.pb")
    for kind, read in (("h5", kit.read_keras_network), ("pb", kit.read_network)):
        np.savez(folder / f"current.{kind}.npz", *read(folder / "model.pb", model.spec)(np.load(folder / "pixels.npy")))
