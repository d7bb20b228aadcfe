"""The ops of a quantized GraphDef, and the ways from one to another."""

import heapq
from collections.abc import Iterator
from graphlib import TopologicalSorter
from typing import Any

import numpy as np

from edgekiln.errors import KilnError
from edgekiln.formats.graphdef.protos import constant_value
from edgekiln.runtime.arrays import Array

Op = Any  # a NodeDef
_GATE_OPS = 5  # from the FixNeuron of a hard sigmoid back to that of its input


def unknown(op: Op, detail: str = "") -> KilnError:
    return KilnError(
        f"{op.name} ({op.op}{detail}) is not part of a layer that edgekiln can simulate. Only a model that "
        "edgekiln has prepared for the DPU can be read."
    )


def fix_position(fix: Op) -> int:
    if fix.attr["bit_width"].i != 8:
        raise unknown(fix, f" of {fix.attr['bit_width'].i} bits")
    return int(fix.attr["quantize_pos"].i)


def pair(op: Op, key: str) -> tuple[int, int]:
    _, down, across, _ = op.attr[key].list.i or [1] * 4
    return down, across


class FixGraph:
    ops: dict[str, Op]  # by name

    def in_order(self) -> Iterator[Op]:
        """The file's order, but with each op after its inputs."""
        places = {name: place for place, name in enumerate(self.ops)}
        sorter = TopologicalSorter({op.name: [each.name for each in self.inputs(op)] for op in self.ops.values()})
        sorter.prepare()
        ready: list[tuple[int, str]] = []
        while sorter.is_active():
            for name in sorter.get_ready():
                heapq.heappush(ready, (places[name], name))
            _, name = heapq.heappop(ready)
            yield self.ops[name]
            sorter.done(name)

    def inputs(self, op: Op) -> list[Op]:
        return [self.ops[name.partition(":")[0]] for name in op.input if not name.startswith("^")]

    def input(self, op: Op, index: int, *kinds: str) -> Op:
        found = self.inputs(op)[index]
        if kinds and found.op not in kinds:
            raise unknown(found)
        return found

    def constant(self, op: Op, index: int) -> Array:
        return constant_value(self.input(op, index, "Const"))

    def parameter(self, op: Op) -> tuple[Array, int]:
        """AMD's files hold unrounded floats. The compiler rounds them half away from zero."""
        fix = self.input(op, 1, "FixNeuron")
        scale = 2.0 ** fix_position(fix)
        steps = self.constant(fix, 0).astype(np.float64) * scale
        rounded = np.clip(np.copysign(np.floor(np.abs(steps) + 0.5), steps), -128, 127)
        return (rounded / scale).astype(np.float32), fix_position(fix)

    def is_hard_swish(self, op: Op) -> bool:
        """Return whether an op multiplies a tensor by its own hard sigmoid."""
        chain = self.inputs(op)[1:] if op.op == "Mul" else []
        while 0 < len(chain) <= _GATE_OPS and chain[-1].input:
            chain.append(self.input(chain[-1], 0))
        return len(chain) > _GATE_OPS and chain[3].op == "Relu6" and chain[-1].name == op.input[0]
