"""Turns a float or Q/DQ model into the ONNX file that a kit holds."""

from collections.abc import Sequence

import onnx

from edgekiln.formats.onnx.batch import free_batch
from edgekiln.formats.onnx.boxes import add_boxes
from edgekiln.formats.onnx.half import to_half
from edgekiln.runtime.tasks.spec import Spec


def finish(
    proto: onnx.ModelProto, spec: Spec, *, precision: str, outputs: str, batch: Sequence[int] | None
) -> tuple[onnx.ModelProto, Spec]:
    """The file that ships, and the decoding that is left. For int8, `proto` is the Q/DQ model.

    fp16 always goes into the graph. TensorRT 11 needs it there, and the builder adds the flag for older versions, so
    one file serves them all.
    """
    if precision == "fp16":
        proto = to_half(proto)
    if outputs == "boxes":  # after fp16, so that decoding stays in float32
        proto, spec = add_boxes(proto, spec), spec._replace(outputs="boxes")
    return free_batch(proto) if batch else proto, spec
