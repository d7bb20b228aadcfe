"""Running an ONNX model in onnxruntime on the CPU."""

from collections.abc import Callable

import onnx
import onnxruntime

from edgekiln.runtime.arrays import Array, Network
from edgekiln.runtime.tasks.pictures import to_float


def open_session(proto: onnx.ModelProto, quiet: bool = False) -> onnxruntime.InferenceSession:
    """A session that computes each run on the calling thread, so its results do not depend on the core count.

    Call it from several threads to use several cores. A quiet one logs no error that it raises.
    """
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    options.log_severity_level = 4 if quiet else 3
    # onnxruntime's integer kernels saturate on some CPUs. Leaving Q/DQ in float gives the file's own meaning.
    options.add_session_config_entry("session.disable_quant_qdq", "1")
    return onnxruntime.InferenceSession(proto.SerializeToString(), options, providers=["CPUExecutionProvider"])


def onnx_network(proto: onnx.ModelProto, feed: Callable[[Array], Array] = to_float) -> Network:
    """A function from prepared pixels to the model's outputs, each without its batch axis."""
    session = open_session(proto)
    name = session.get_inputs()[0].name
    return lambda pixels: [output[0] for output in session.run(None, {name: feed(pixels)})]
