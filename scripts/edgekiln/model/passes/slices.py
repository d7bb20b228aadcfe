"""Removes channel slices, each in the way that costs the fewest operations."""

from dataclasses import replace
from itertools import pairwise

import numpy as np

from edgekiln.model.graph import Model
from edgekiln.model.nodes import Concat, Conv, Node, Slice
from edgekiln.model.passes.edit import dense_readers, each_node, mixer, reading, substitute


def remove_slices(model: Model) -> Model:
    """No head may be a slice."""
    original = model
    while cut := next((node for node in model.nodes if isinstance(node, Slice)), None):
        source = model.by_name.get(cut.inputs[0])
        if isinstance(source, Concat):
            model = _pick_from_concat(model, cut, source)
        elif isinstance(source, Conv) and source.groups == 1:
            model = _split_producer(model, cut, source)
        else:
            model = min(_by_weights(model, cut), key=lambda candidate: candidate.operations)
    return model if model is original else each_node(model, _flatten)


def _split_producer(model: Model, cut: Slice, conv: Conv) -> Model:
    """Free: the convolution becomes a concat of several, of which the slice is one."""
    parts = [
        replace(conv, name=f"{conv.name}_{start}to{stop}", weight=conv.weight[start:stop], bias=conv.bias[start:stop])
        for start, stop in pairwise(sorted({0, cut.start, cut.stop, len(conv.weight)}))
    ]
    whole = Concat(name=conv.name, inputs=tuple(part.name for part in parts), line=conv.line)
    return substitute(model, {conv.name: [*parts, whole]})


def _pick_from_concat(model: Model, cut: Slice, concat: Concat) -> Model:
    """Read the concat's inputs in its place, slicing those that the range covers in part."""
    picked, added, offset = [], list[Node](), 0
    for index, name in enumerate(concat.inputs):
        channels = model.shapes[name].channels
        start, stop = max(cut.start - offset, 0), min(cut.stop - offset, channels)
        offset += channels
        if stop - start == channels:
            picked.append(name)
        elif start < stop:
            added.append(replace(cut, name=f"{cut.name}_of{index}", inputs=(name,), start=start, stop=stop))
            picked.append(added[-1].name)
    if len(picked) > 1:
        return substitute(model, {cut.name: [*added, Concat(name=cut.name, inputs=tuple(picked), line=cut.line)]})
    readers = {node.name: [reading(node, cut.name, picked[0])] for node in model.readers[cut.name]}
    return substitute(model, {cut.name: added, **readers})


def _by_weights(model: Model, cut: Slice) -> list[Model]:
    """Readers that give no weight to the other channels, if they can; and a one-hot convolution."""
    channels = model.shapes[cut.inputs[0]].channels
    one_hot = mixer(cut.name, cut.inputs[0], np.eye(cut.stop - cut.start, channels, cut.start), cut.line)
    zeros = ((0, 0), (cut.start, channels - cut.stop), (0, 0), (0, 0))
    widened = {
        conv.name: [replace(conv, inputs=cut.inputs, weight=np.pad(conv.weight, zeros))]
        for conv in dense_readers(model, cut.name)
    }
    return [substitute(model, changes) for changes in (widened, {cut.name: [one_hot]}) if changes]


def _flatten(model: Model, node: Node) -> Model:
    """Dissolve a concat that only another concat reads."""
    readers = model.readers[node.name]
    if not (isinstance(node, Concat) and len(readers) == 1 and isinstance(readers[0], Concat)):
        return model
    inputs = [part for name in readers[0].inputs for part in (node.inputs if name == node.name else [name])]
    return substitute(model, {readers[0].name: [replace(readers[0], inputs=tuple(inputs))]})
