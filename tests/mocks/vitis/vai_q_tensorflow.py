"""A mock of AMD's quantizer. Its method is plain: each tensor gets the position that just holds its range.

VAI_Q_MOCK_FAULT makes it fail: no-output, float-output, hang or crash.
"""

import argparse
import importlib
import math
import os
import sys
from pathlib import Path

import graphs
import machine
import numpy as np

FAULT = os.environ.get("VAI_Q_MOCK_FAULT", "")
# Those of release 2.5. A flag of a later release is an error there.
NUMBERS = {"calib_iter": 100, "method": 1, "weight_bit": 8, "activation_bit": 8, "align_concat": 0, "skip_check": 0}
NUMBERS |= {"adjust_shift_bias": 1, "adjust_shift_cut": 1, "simulate_dpu": 1, "replace_sigmoid": 0, "do_cle": 0}
NUMBERS |= {"replace_relu6": 1, "scale_all_avgpool": 1}
ACTIVATIONS = ("LeakyRelu", "Relu", "Relu6")


def parse_arguments():
    parser = argparse.ArgumentParser(prog="vai_q_tensorflow")
    parser.add_argument("command", choices=["quantize"])
    for flag in ("input_frozen_graph", "input_nodes", "input_shapes", "output_nodes", "input_fn"):
        parser.add_argument(f"--{flag}", required=True)
    parser.add_argument("--output_dir", default="./quantize_results")
    parser.add_argument("--gpu", default="0")
    for flag, default in NUMBERS.items():
        parser.add_argument(f"--{flag}", type=int, default=default)
    return parser.parse_args()


def import_input_fn(dotted):
    sys.path.append("./")
    module, function = dotted.rsplit(".", 1)
    return getattr(importlib.import_module(module), function)


def feed(input_fn, index, name, shape):
    batch = input_fn(index)
    if not isinstance(batch, dict) or list(batch) != [name]:
        raise ValueError(f"key {name} not found, please check your input_fn.")
    if list(np.shape(batch[name]))[1:] != shape or not len(batch[name]):
        raise ValueError(f"Cannot feed value of shape {np.shape(batch[name])} for Tensor '{name}:0'")
    return np.asarray(batch[name], np.float32)


def position(values):
    reach = max(values.min() / -128.5, values.max() / 127.5)
    return math.floor(math.log2(1 / reach)) if reach > 0 else 127


def add_node(graph, name, op, *inputs):
    node = graph.node.add(name=name, op=op, input=inputs)
    node.attr["dtype" if op == "Const" else "T"].type = 1
    return node


def add_scalar(graph, name, value):
    tensor = add_node(graph, name, "Const").attr["value"].tensor
    tensor.dtype = 1
    tensor.float_val.append(value)
    return name


def simulate_dpu(graph, arguments):
    for node in list(graph.node):
        if node.op == "Relu6" and arguments.replace_relu6:
            node.op = "Relu"
        if node.op == "LeakyRelu" and abs(node.attr["alpha"].f - 0.1) < 1e-6:
            node.attr["alpha"].f = 26 / 256
        if node.op == "Sigmoid" and arguments.replace_sigmoid:
            stem = f"{node.name}/h_sigmoid"
            add_node(graph, f"{stem}/add", "Add", node.input[0], add_scalar(graph, f"{node.name}/offset", 3))
            add_node(graph, f"{stem}/relu6", "Relu6", f"{stem}/add")
            add_node(graph, f"{stem}/mul", "Mul", f"{stem}/relu6", add_scalar(graph, f"{stem}/scale", 1 / 6))
            node.op, node.input[:] = "Mul", [f"{stem}/mul", add_scalar(graph, f"{stem}/gain", 6 * 2731 / 16384)]


def fix_points(nodes):
    """The names of the constants, and of the activations, that a FixNeuron follows."""
    constants = [node.input[1] for node in nodes if node.op in ("Conv2D", "DepthwiseConv2dNative", "BiasAdd")]
    inside = {node.input[0] for node in nodes if node.op in ("BiasAdd", *ACTIVATIONS)}
    outside = (node for node in nodes if node.op != "Const" and "/h_sigmoid/" not in node.name)
    return constants, [node.name for node in outside if node.name not in inside]


def align(nodes, positions):
    """What a concat, a pool or a pad joins shares one position."""
    groups = [[node.name, *node.input] for node in nodes if node.op in ("ConcatV2", "MaxPool", "Pad")]
    for group in groups * len(groups):
        members = [name for name in group if name in positions]
        positions.update(dict.fromkeys(members, min(map(positions.get, members))))


def clamp_shifts(nodes, positions):
    """Hold shift_cut to its range by changing the weights' position, and then shift_bias by the bias's."""
    by_name = {node.name: node for node in nodes}
    activated = {node.input[0]: node.name for node in nodes if node.op in ACTIVATIONS}
    for node in nodes:
        if node.op == "BiasAdd":
            (source, weight), bias = by_name[node.input[0]].input, node.input[1]
            output = positions[activated.get(node.name, node.name)]
            cut = min(max(positions[source] + positions[weight] - output, 0), 16)
            positions[weight] = cut + output - positions[source]
            positions[bias] = cut + output - min(max(cut + output - positions[bias], cut - 16), 16)


def insert_fix_neurons(graph, positions, constants):
    renamed = {name: f"{name}/{'wquant' if name in constants else 'aquant'}" for name in positions}
    for node in graph.node:
        node.input[:] = [renamed.get(name, name) for name in node.input]
    for name, value in positions.items():
        node = add_node(graph, renamed[name], "FixNeuron", name)
        settings = {"bit_width": 8, "quantize_pos": value, "phase": 1, "method": 0, "mode": int(name not in constants)}
        for key, number in settings.items():
            node.attr[key].i = number


def main():
    arguments = parse_arguments()
    graph = graphs.load(arguments.input_frozen_graph)
    names = {node.name for node in graph.node}
    for name in [*arguments.input_nodes.split(","), *arguments.output_nodes.split(",")]:
        if name not in names:
            raise NameError(f"Node '{name}' is not found in the graph.")
    batch, *sizes = arguments.input_shapes.split(",")
    if batch != "?" or len(sizes) != 3:
        raise ValueError("input_shapes should be 4-dim int lists, such as ?,224,224,3")
    (placeholder,) = (node for node in graph.node if node.op == "Placeholder")
    source = import_input_fn(arguments.input_fn), placeholder.name, [int(size) for size in sizes]
    first = feed(source[0], 0, *source[1:])
    if placeholder.attr["shape"].shape.dim[0].size not in (-1, len(first)):
        raise ValueError(f"Cannot feed value of shape {first.shape} for Tensor '{placeholder.name}:0'")
    if not np.array_equal(first, source[0](iter=0)[placeholder.name]):
        raise ValueError("input_fn gave two different batches for index 0")
    graphs.stop_if_told(FAULT)

    simulate_dpu(graph, arguments)
    nodes = graphs.in_running_order(graph)
    constants, activations = fix_points(nodes)
    weights = {node.name: graphs.constant(node) for node in nodes if node.op == "Const"}
    program, positions = [graphs.step(node) for node in nodes], dict.fromkeys(activations, 127)
    print(f"INFO: Calibrating for {arguments.calib_iter} iterations...")
    for index in range(arguments.calib_iter):
        values = machine.run(program, weights | {placeholder.name: feed(source[0], index, *source[1:])})
        positions = {name: min(known, position(values[name])) for name, known in positions.items()}
    align(nodes, positions)
    positions |= {name: position(weights[name]) for name in constants}
    clamp_shifts(nodes, positions)
    for node in nodes:
        if node.op == "Mul" and "/h_sigmoid/" in node.input[0] and node.name in positions:
            positions[node.name] = max(positions[node.name], 7)
    if FAULT != "float-output":
        insert_fix_neurons(graph, positions, constants)
    output = Path(arguments.output_dir) / "quantize_eval_model.pb"
    output.parent.mkdir(parents=True, exist_ok=True)
    output.write_bytes(graph.SerializeToString())
    print(f"INFO: Output: quantize_eval_model: {output}")


if __name__ == "__main__":
    main()
