"""For TensorFlow 1.15: run graph.pb in each folder given, with stock ops in the place of AMD's FixNeuron."""

import json
import sys
from pathlib import Path

import numpy as np
import tensorflow.compat.v1 as tf

FLOAT = tf.AttrValue(type=tf.float32.as_datatype_enum)


def without_fix_neurons(graph):
    for node in [node for node in graph.node if node.op == "FixNeuron"]:
        scale, source = 2.0 ** node.attr["quantize_pos"].i, node.input[0]
        for index, (kind, value) in enumerate([("Mul", scale), ("Add", 0.5), ("Maximum", -128), ("Minimum", 127)]):
            source = add_op(
                graph, f"{node.name}/{index}", kind, source, constant(graph, f"{node.name}/c{index}", value)
            )
        source = add_op(graph, f"{node.name}/floor", "Floor", source)
        node.op, node.input[:] = "Mul", [source, constant(graph, f"{node.name}/step", 1 / scale)]
        for key in set(node.attr) - {"T"}:
            del node.attr[key]
    return graph


def add_op(graph, name, kind, *inputs):
    return graph.node.add(name=name, op=kind, input=inputs, attr={"T": FLOAT}).name


def constant(graph, name, value):
    tensor = tf.make_tensor_proto(value, tf.float32)
    return graph.node.add(name=name, op="Const", attr={"dtype": FLOAT, "value": tf.AttrValue(tensor=tensor)}).name


for folder in map(Path, sys.argv[1:]):
    with tf.Graph().as_default(), tf.Session() as session:
        tf.import_graph_def(without_fix_neurons(tf.GraphDef.FromString((folder / "graph.pb").read_bytes())), name="")
        names = [name + ":0" for name in json.loads((folder / "outputs.json").read_text())]
        outputs = session.run(names, {"input:0": np.load(folder / "pixels.npy")[None] / 256})
    np.savez(folder / "found.npz", *(output[0].transpose(2, 0, 1) for output in outputs))
