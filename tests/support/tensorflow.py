"""Real TensorFlow, old and new, each in an environment of its own."""

import os
import subprocess

from tests.support.needs import ROOT
from tests.support.pythons import python_with


def current_tensorflow():
    return python_with(
        "3.11",
        "tensorflow-cpu==2.22.0",
        "keras==3.16.0",
        "h5py==3.14.0",
        "numpy==2.4.6",
        "opencv-python-headless==4.14.0.94",
        "jinja2==3.1.6",
        "tensorboard==2.22.0",
        "protobuf==7.37.1",
        "onnx==1.24.0",
    )


def tensorflow_2_8():
    """The TensorFlow and Keras 2 of Vitis AI 2.5."""
    return python_with("3.7", "tensorflow-cpu==2.8.4", "h5py==3.8.0", "protobuf==3.19.6", "numpy==1.21.6")


def tensorflow_1_15():
    return python_with("3.7", "tensorflow==1.15.5", "h5py==2.10.0", "protobuf==3.20.3", "numpy==1.18.5")


def run_script(python, script, *arguments, cwd=None):
    """Run a script that may import edgekiln. TensorFlow's chatter is shown only if it fails."""
    # Without its bytecode, TensorFlow takes several times as long to start.
    environment = {**os.environ, "PYTHONPATH": str(ROOT / "scripts"), "PYTHONDONTWRITEBYTECODE": ""}
    done = subprocess.run([python, script, *arguments], env=environment, cwd=cwd, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr[-4000:]
