"""The method of a graph writer that writes each kind of node."""

from edgekiln.model import nodes

METHODS: dict[type[nodes.Node], str] = {
    nodes.Conv: "conv",
    nodes.ConvTranspose: "conv_transpose",
    nodes.InsertZeros: "conv_transpose",
    nodes.MaxPool: "max_pool",
    nodes.AvgPool: "avg_pool",
    nodes.GlobalAvgPool: "global_avg_pool",
    nodes.Upsample: "upsample",
    nodes.Resize: "resize",
    nodes.Concat: "concat",
    nodes.Slice: "slice",
    nodes.Add: "add",
    nodes.Mul: "mul",
    nodes.Activate: "identity",
    nodes.Reorg: "reorg",
    nodes.Opaque: "opaque",
}
