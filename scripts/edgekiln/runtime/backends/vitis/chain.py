"""Runs a model's stages in turn: graphs on the DPU, and attention between them on the host."""

import time
from typing import Any, Callable, List, Mapping, Sequence

import numpy as np

from ...arrays import Array, softmax
from ...tasks.pictures import to_fixed
from .stages import PICTURE, Stage, tensor_name

# From a stage's inputs to its outputs: int8, height x width x channels.
Runner = Callable[[Sequence[Array]], List[Array]]


def attend(maps: Array, heads: int, key_channels: int, areas: int, scale: float) -> Array:
    """Self-attention within each of `areas` runs of cells. Each head's channels are its query, key and value."""
    height, width, channels = maps.shape
    parts = maps.reshape(areas, -1, heads, channels // heads).transpose(0, 2, 1, 3)
    query, key, value = np.split(parts, [key_channels, 2 * key_channels], axis=3)
    shares = softmax(scale * np.matmul(query, key.transpose(0, 1, 3, 2)), axis=3)
    result: Array = np.matmul(shares, value).transpose(0, 2, 1, 3).reshape(height, width, -1)
    return result


class Chain:
    """A network, from a runner for each graph. The board and the build's simulation differ only in the runners."""

    def __init__(self, stages: Sequence[Stage], heads: Sequence[Mapping[str, Any]], runners: Mapping[str, Runner]):
        self.stages, self.heads, self.runners = stages, heads, runners
        self.dpu_seconds = 0.0  # of the last call

    def __call__(self, pixels: Array) -> List[Array]:
        tensors = {PICTURE: to_fixed(pixels, self.stages[0]["inputs"][0]["fix_point"])}
        dpu_seconds = 0.0
        for stage in self.stages:
            inputs = [tensors[tensor_name(each)] for each in stage["inputs"]]
            if "graph" in stage:
                start = time.perf_counter()
                outputs = self.runners[stage["graph"]](inputs)
                dpu_seconds += time.perf_counter() - start
            else:
                outputs = [_on_host(stage, inputs[0])]
            tensors.update(zip(map(tensor_name, stage["outputs"]), outputs))
        self.dpu_seconds = dpu_seconds
        return [
            tensors[tensor_name(head)].transpose(2, 0, 1) * np.float32(2.0 ** -head["fix_point"]) for head in self.heads
        ]


def _on_host(stage: Stage, codes: Array) -> Array:
    """In float64, so that every CPU rounds the result to the same INT8 values."""
    values = attend(codes * 2.0 ** -stage["inputs"][0]["fix_point"], **stage["attention"])
    result: Array = np.floor(values * 2.0 ** stage["outputs"][0]["fix_point"] + 0.5).clip(-128, 127).astype(np.int8)
    return result
