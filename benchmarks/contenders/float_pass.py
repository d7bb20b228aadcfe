"""The unit of the quantizer's time: a file in onnxruntime at its best, once over pixels/ in the working folder."""

import sys
from pathlib import Path

import numpy as np
import onnxruntime


def main(path: str) -> None:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(path, options, providers=["CPUExecutionProvider"])
    for picture in sorted(Path("pixels").iterdir()):
        image = np.ascontiguousarray(np.load(picture).transpose(2, 0, 1)[None], np.float32) / 255
        session.run(None, {session.get_inputs()[0].name: image})


if __name__ == "__main__":
    main(sys.argv[1])
