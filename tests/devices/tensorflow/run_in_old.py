"""For TensorFlow 1.15 and 2.8, on Python 3.7: run model.h5 and model.pb in each folder given."""

import json
import sys
from pathlib import Path

import numpy as np
import tensorflow as tf

from edgekiln.runtime.backends.tensorflow.run import open_backend, read_outputs, to_nhwc
from edgekiln.runtime.tasks.spec import Spec

for folder in map(Path, sys.argv[1:]):
    print(folder, file=sys.stderr)
    pixels = np.load(folder / "pixels.npy")
    manifest = json.loads((folder / "manifest.json").read_text())
    np.savez(folder / f"{tf.__version__}.pb.npz", *open_backend(folder, manifest)(pixels))
    keras = tf.keras.models.load_model(str(folder / "model.h5"), compile=False)
    batch = np.concatenate([to_nhwc(pixels), to_nhwc(255 - pixels)])
    outputs = keras.predict_on_batch(batch)
    spec = Spec.from_json(manifest["detector"])
    np.savez(folder / f"{tf.__version__}.h5.npz", *read_outputs(tf.nest.flatten(outputs), spec))
    with tf.Graph().as_default(), tf.compat.v1.Session() as session:
        tf.import_graph_def(tf.compat.v1.GraphDef.FromString((folder / "model.pb").read_bytes()), name="")
        frozen = session.run([name + ":0" for name in spec.tensors], {"input:0": batch})
    for ours, theirs in zip(frozen, tf.nest.flatten(outputs)):  # noqa: B905
        np.testing.assert_allclose(ours, theirs, rtol=1e-3, atol=1e-3, err_msg="in a batch of two")
    tf.keras.backend.clear_session()
