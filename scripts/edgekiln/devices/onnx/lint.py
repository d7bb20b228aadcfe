"""What onnxruntime rejects. It is installed here, so it is asked."""

from collections.abc import Iterator
from pathlib import Path

import onnxruntime

from edgekiln.devices.lint.findings import Finding, Linter, fault
from edgekiln.devices.lint.graph import text


def check_onnxruntime(path: Path) -> Iterator[Finding]:
    options = onnxruntime.SessionOptions()
    options.log_severity_level = 4
    options.intra_op_num_threads = 1
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    try:
        onnxruntime.InferenceSession(path, options, providers=["CPUExecutionProvider"], enable_fallback=False)
    except Exception as error:  # its exceptions have no narrower common base
        said = text(" ".join(str(error).replace(str(path), path.name).split()))[-400:]
        yield fault(
            None,
            f"onnxruntime {onnxruntime.__version__} does not load the file on the CPU: {said}",
            "Export it again with standard operators, at an opset that this onnxruntime supports.",
        )


LINTER = Linter(lambda graph, path, device: check_onnxruntime(path))
