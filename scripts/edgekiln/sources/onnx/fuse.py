"""Folds away the nodes that lifting leaves apart: activations, and convolutions that only scale or move values."""

from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from dataclasses import replace

import numpy as np

from edgekiln.model.activations import LINEAR
from edgekiln.model.nodes import Activate, Add, Conv, ConvTranspose, Mul, Node, Pads


def fuse(nodes: Sequence[Node], synthetic: Collection[str], outputs: Sequence[str]) -> tuple[list[Node], list[str]]:
    """Return the fused nodes, and the names that the outputs now have. A layer keeps its own name."""
    uses = Counter([*(name for node in nodes for name in node.inputs), *outputs])
    fused: dict[str, Node] = {}
    renamed: dict[str, str] = {}
    for node in nodes:
        node = replace(node, inputs=tuple(renamed.get(name, name) for name in node.inputs))
        before = fused.get(node.inputs[0])
        is_open = before is not None and before.activation == LINEAR
        if before and is_open and uses[before.name] == 1 and (merged := _absorb(before, node, node.name in synthetic)):
            fused[before.name], renamed[node.name], uses[before.name] = merged, before.name, uses[node.name]
            continue
        while isinstance(before, Conv) and isinstance(node, Conv) and before.name in synthetic:
            if before.activation != LINEAR or not (composed := _compose(before, node)):
                break
            uses[before.inputs[0]] += 1
            node, before = composed, fused.get(before.inputs[0])
        fused[node.name] = node
    ends = [renamed.get(name, name) for name in outputs]
    return needed(fused.values(), ends), ends


def needed(nodes: Iterable[Node], outputs: Iterable[str]) -> list[Node]:
    names, kept = set(outputs), []
    for node in reversed(list(nodes)):
        if node.name in names:
            names.update(node.inputs)
            kept.append(node)
    return kept[::-1]


def _absorb(before: Node, node: Node, is_synthetic: bool) -> Node | None:
    """Return the earlier node with the later one's work, if that is an activation, or a gain and a shift."""
    if isinstance(node, Activate) and isinstance(before, Conv | ConvTranspose | Add | Mul):
        return replace(before, activation=node.activation)
    if not (is_synthetic and isinstance(node, Conv) and isinstance(before, Conv | ConvTranspose)):
        return None
    if node.weight.size != len(node.bias) or node.groups != len(node.bias):
        return None
    gain = node.weight.ravel()
    if isinstance(before, Conv):
        weight = before.weight * gain[:, None, None, None]
    else:
        weight = before.weight * gain.reshape(before.groups, -1, 1, 1).repeat(
            len(before.weight) // before.groups, axis=0
        )
    return replace(before, weight=weight, bias=before.bias * gain + node.bias)


def _compose(first: Conv, second: Conv) -> Conv | None:
    """Return one convolution that does both, where the first one's windows neither overlap nor are padded."""
    size = first.stride[0]
    if first.bias.any() and any(second.pads):  # the padding is 0, and not the shift
        return None
    groups, (outputs, inputs, height, width) = second.groups, second.weight.shape
    by_group = second.weight.astype(np.float64).reshape(groups, outputs // groups, inputs, height, width)
    bias = second.bias + np.einsum("goihw,gi->go", by_group, first.bias.reshape(groups, inputs)).ravel()
    if first.weight.size == len(first.bias) == first.groups:
        weight = by_group * first.weight.reshape(groups, 1, inputs, 1, 1)
    elif first.groups == groups == 1 and second.dilation == 1 and first.weight[0].size <= 2 * inputs:
        weight = np.einsum("oihw,icyx->ochywx", by_group[0], first.weight, optimize=True)
    else:
        return None
    return replace(
        second,
        inputs=first.inputs,
        weight=weight.reshape(outputs, -1, height * size, width * size).astype(np.float32),
        bias=bias.astype(np.float32),
        stride=(second.stride[0] * size, second.stride[1] * size),
        pads=Pads(*(pad * size for pad in second.pads)),
    )
