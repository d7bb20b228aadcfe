"""Reads and runs ONNX for the TensorRT mock, whose own Python may be 3.6. A pickle comes in, and one goes out."""

import pickle
import sys

import numpy as np


def describe(model):
    import onnx  # each job pays for its own library only

    proto = onnx.shape_inference.infer_shapes(onnx.load_from_string(model), strict_mode=True)
    graph = proto.graph
    types = {each.name: each.type.tensor_type.elem_type for each in (*graph.value_info, *graph.output)}

    def tensors(group):
        kinds = [(each.name, each.type.tensor_type) for each in group]
        return [(name, kind.elem_type, [axis.dim_value or -1 for axis in kind.shape.dim]) for name, kind in kinds]

    return {
        "opset": proto.opset_import[0].version,
        "inputs": tensors(graph.input),
        "outputs": tensors(graph.output),
        "nodes": [(node.name, node.op_type, types[node.output[0]]) for node in graph.node],
    }


def run(model, name, shape, data):
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    options.add_session_config_entry("session.disable_quant_qdq", "1")
    session = onnxruntime.InferenceSession(model, options)
    results = session.run(None, {name: np.frombuffer(data, np.float32).reshape(shape)})
    return {output.name: result.tobytes() for output, result in zip(session.get_outputs(), results, strict=True)}


if __name__ == "__main__":
    job, arguments = pickle.load(sys.stdin.buffer)
    pickle.dump({"describe": describe, "run": run}[job](*arguments), sys.stdout.buffer, protocol=3)
