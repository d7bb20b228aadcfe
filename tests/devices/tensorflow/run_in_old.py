"""For TensorFlow 1.15 and 2.8, on Python 3.7: run model.h5 and model.pb in each folder given."""

import json
import sys
from pathlib import Path

import numpy as np
import tensorflow as tf

from edgekiln.runtime.backends.tensorflow.run import from_nhwc, open_backend, to_nhwc

for folder in map(Path, sys.argv[1:]):
    print(folder, file=sys.stderr)
    pixels = np.load(folder / "pixels.npy")
    manifest = json.loads((folder / "manifest.json").read_text())
    np.savez(folder / f"{tf.__version__}.pb.npz", *open_backend(folder, manifest)(pixels))
    keras = tf.keras.models.load_model(str(folder / "model.h5"), compile=False)
    outputs = keras.predict_on_batch(to_nhwc(pixels))
    np.savez(folder / f"{tf.__version__}.h5.npz", *from_nhwc(tf.nest.flatten(outputs)))
    tf.keras.backend.clear_session()
