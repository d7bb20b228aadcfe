"""The method of a graph writer that writes each kind of node."""

from edgekiln.model.nodes import Activate, Add, Concat, Conv, GlobalAvgPool, MaxPool, Mul, Node, Reorg, Slice, Upsample

METHODS: dict[type[Node], str] = {
    Conv: "conv",
    MaxPool: "max_pool",
    GlobalAvgPool: "global_avg_pool",
    Upsample: "upsample",
    Concat: "concat",
    Slice: "slice",
    Add: "add",
    Mul: "mul",
    Activate: "identity",
    Reorg: "reorg",
}
