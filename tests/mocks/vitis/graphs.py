"""From a GraphDef to a program for `machine`, and the ways of failing that the mocks of AMD's tools share."""

import os
import signal
import sys
import time

import numpy as np
from tensorboard.compat.proto.graph_pb2 import GraphDef


def load(path):
    with open(path, "rb") as file:
        return GraphDef.FromString(file.read())


def constant(node):
    tensor = node.attr["value"].tensor
    kind, listed = {1: (np.float32, tensor.float_val), 3: (np.int32, tensor.int_val)}[tensor.dtype]
    shape, content = [dim.size for dim in tensor.tensor_shape.dim], tensor.tensor_content
    return np.frombuffer(content, kind).reshape(shape) if content else np.resize(np.array(listed, kind), shape)


def step(node):
    readers = {"i": lambda a: a.i, "f": lambda a: a.f, "s": lambda a: a.s.decode(), "list": lambda a: list(a.list.i)}
    kinds = {key: node.attr[key].WhichOneof("value") for key in sorted(node.attr)}
    attributes = {key: readers[kind](node.attr[key]) for key, kind in kinds.items() if kind in readers}
    return attributes | {"name": node.name, "op": node.op, "inputs": list(node.input)}


def in_running_order(graph):
    """A GraphDef may list its nodes in any order."""
    ordered, waiting = {}, list(graph.node)
    while waiting:
        count = len(ordered)
        for node in waiting:
            if all(name in ordered for name in node.input):
                ordered[node.name] = node
        if len(ordered) == count:
            raise ValueError(f"Node '{waiting[0].name}' has an unknown input, or a name that is not unique")
        waiting = [node for node in waiting if ordered.get(node.name) is not node]
    return list(ordered.values())


def stop_if_told(fault):
    if fault == "hang":
        print("[INFO] working", flush=True)
        time.sleep(600)
    if fault == "crash":
        print("*** Check failure stack trace: ***", flush=True)
        os.kill(os.getpid(), signal.SIGKILL)
    if fault == "no-output":
        sys.exit(0)
