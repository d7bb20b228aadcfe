"""The other quantizers, from float.onnx and pixels/ in the working folder. Each runs in its own environment."""

import importlib
import sys
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime
from onnxruntime.quantization import CalibrationDataReader, QuantFormat, QuantType, quantize_static


class _Reader(CalibrationDataReader):  # type: ignore[misc]
    def __init__(self) -> None:
        self.rewind()

    def rewind(self) -> None:
        self.paths = iter(sorted(Path("pixels").iterdir()))

    def get_next(self) -> dict[str, Any] | None:
        path = next(self.paths, None)
        if path is None:
            return None
        return {"input": np.ascontiguousarray(np.load(path).transpose(2, 0, 1)[None], np.float32) / 255}


class _OneThread(onnxruntime.SessionOptions):  # type: ignore[misc]
    """Idle threads spin, which would count against the peers' CPU time."""

    def __init__(self) -> None:
        super().__init__()
        self.intra_op_num_threads = 1


def run_quark(output: str) -> None:
    quark = importlib.import_module("quark.onnx")
    quark.ModelQuantizer(quark.QConfig.get_default_config("XINT8")).quantize_model("float.onnx", output, _Reader())


def run_onnxruntime(output: str) -> None:
    """MinMax calibration, set up as TensorRT needs it."""
    quantize_static(
        "float.onnx",
        output,
        _Reader(),
        quant_format=QuantFormat.QDQ,
        activation_type=QuantType.QInt8,
        weight_type=QuantType.QInt8,
        per_channel=True,
        op_types_to_quantize=["Conv"],
        extra_options={
            "OpTypesToExcludeOutputQuantization": ["Conv"],
            "ActivationSymmetric": True,
            "WeightSymmetric": True,
            "QuantizeBias": False,
            "AddQDQPairToWeight": True,
        },
    )


if __name__ == "__main__":
    onnxruntime.SessionOptions = _OneThread
    {"quark": run_quark, "onnxruntime": run_onnxruntime}[sys.argv[1]](sys.argv[2])
