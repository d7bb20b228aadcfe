"""The unit of the quantizer's time: an ONNX file in onnxruntime, once over pixels/ in the working folder."""

import sys
from pathlib import Path

import numpy as np
import onnx

from edgekiln.formats.onnx.session import onnx_network


def main(path: str) -> None:
    network = onnx_network(onnx.load(path))
    for picture in sorted(Path("pixels").iterdir()):
        network(np.load(picture))


if __name__ == "__main__":
    main(sys.argv[1])
