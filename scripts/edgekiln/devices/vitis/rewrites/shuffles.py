"""Folds channel shuffles into the weights of the convolutions that come after them.

A shuffle is a one-hot convolution. Its channels are left in the order that they have in its input, where they are a
few slices, and the next dense convolutions are given that order.
"""

from dataclasses import replace

import numpy as np

from edgekiln.model.activations import LINEAR
from edgekiln.model.graph import Model
from edgekiln.model.nodes import Concat, Conv, MaxPool, Node, Slice, Upsample
from edgekiln.model.passes.edit import each_node, mixer, substitute
from edgekiln.model.passes.slices import remove_slices
from edgekiln.runtime.arrays import Array

_MOST_SLICES = 8


def fold_shuffles(model: Model) -> Model:
    return each_node(model, _fold)


def _fold(model: Model, node: Node) -> Model:
    picked = _picked_channels(node)
    if picked is None or (np.diff(picked) > 0).all():
        return model
    runs = np.split(np.sort(picked), np.flatnonzero(np.diff(np.sort(picked)) != 1) + 1)
    changes = _reordered_readers(model, node.name, np.argsort(picked)) if len(runs) <= _MOST_SLICES else None
    if changes is None:
        return model
    cuts = [
        Slice(name=f"{node.name}_from{run[0]}", inputs=node.inputs, start=int(run[0]), stop=int(run[-1]) + 1)
        for run in runs
    ]
    joined = Concat(name=_unshuffled(node.name), inputs=tuple(cut.name for cut in cuts))
    changes[node.name] = [*cuts, joined] if cuts[1:] else [replace(cuts[0], name=joined.name)]
    folded = substitute(model, changes)
    return folded if remove_slices(folded).operations < remove_slices(model).operations else model


def _picked_channels(node: Node) -> Array | None:
    """Return the input channel of each output, for a convolution that only picks different channels."""
    if not (isinstance(node, Conv) and node.span == node.stride == (1, 1) and node.groups == 1):
        return None
    matrix = node.weight[:, :, 0, 0]
    if node.activation != LINEAR or any(node.pads) or node.bias.any() or np.count_nonzero(matrix) != len(matrix):
        return None
    picked: Array = matrix.argmax(axis=1)
    return picked if (matrix.max(axis=1) == 1).all() and len(set(picked)) == len(picked) else None


def _reordered_readers(model: Model, shuffle: str, order: Array) -> dict[str, list[Node]] | None:
    """Return what must change if the shuffle's channels come in `order`, or None if some node cannot take that."""
    orders = {shuffle: order}
    changes: dict[str, list[Node]] = {}
    for old in model.nodes:
        if orders.keys().isdisjoint(old.inputs):
            continue
        sources = [orders.get(name, np.arange(model.shapes[name].channels)) for name in old.inputs]
        node = replace(old, inputs=tuple(_unshuffled(name) if name in orders else name for name in old.inputs))
        order = sources[0]
        match node:
            case Conv(groups=1):
                node = replace(node, weight=node.weight[:, order])
            case Slice():
                node = mixer(node.name, node.inputs[0], np.eye(len(order))[node.start : node.stop, order], node.line)
            case Conv() if node.groups == len(node.weight) == len(order):
                node, orders[node.name] = replace(node, weight=node.weight[order], bias=node.bias[order]), order
            case Concat():
                starts = np.cumsum([0, *map(len, sources[:-1])])
                orders[node.name] = np.concatenate([each + start for each, start in zip(sources, starts, strict=True)])
            case MaxPool() | Upsample():
                orders[node.name] = order
            case _:
                return None
        changes[old.name] = [replace(node, name=_unshuffled(node.name)) if node.name in orders else node]
    return changes if orders.keys().isdisjoint(model.outputs) else None


def _unshuffled(name: str) -> str:
    return f"{name}_unshuffled"
