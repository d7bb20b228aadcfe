"""Makes each tensor of a head a convolution that nothing reads, and that ends in no sigmoid.

The compiler takes the tensors that nothing reads as the outputs. A head also needs a fix position of its own, since
the one that suits the decoder saturates the large negative logits.
"""

from dataclasses import replace

from edgekiln.model.activations import LINEAR, LOGISTIC
from edgekiln.model.graph import Model
from edgekiln.model.nodes import Conv
from edgekiln.model.passes.edit import copier
from edgekiln.runtime.tasks.decoders import Decoder, read_decoder
from edgekiln.runtime.tasks.detection.anchor import AnchorHead


def separate_heads(model: Model) -> Model:
    nodes, heads, taken = list(model.nodes), [], list[str]()
    for head in model.spec.heads:
        for tensor in head.tensors:
            node = model.by_name.get(tensor)
            # A board finds an output by a part of its name, so no name may be part of another.
            is_ambiguous = sum(tensor in other for other in model.outputs) > 1
            name = f"{tensor}_head{f'{len(taken):02}' * is_ambiguous}"
            # The fold of scale_x_y scales the weights, which scales the output only if that is linear.
            is_scaled = isinstance(head, AnchorHead) and head.scale_x_y != 1
            if not isinstance(node, Conv) or (is_scaled and node.activation not in (LINEAR, LOGISTIC)):
                nodes.append(copier(name, tensor, model.shapes[tensor].channels, node.line if node else 0))
            elif model.readers[tensor] or is_ambiguous:
                nodes.append(replace(node, name=name))
            else:
                name = tensor
            taken.append(name)
        heads.append(_reading(head, taken[-len(head.tensors) :]))
    if len(nodes) == len(model.nodes):
        return model
    return replace(model, spec=model.spec._replace(heads=tuple(heads))).with_nodes(nodes)


def decoded_sigmoids(model: Model) -> set[str]:
    """Return the outputs that end in a sigmoid which their decoder can apply in its place."""
    anchored = (head.output for head in model.spec.heads if isinstance(head, AnchorHead) and not head.logistic)
    return {name for name in anchored if model.by_name[name].activation == LOGISTIC}


def drop_head_sigmoids(model: Model) -> Model:
    """The heads must be separate already. They keep their names, and now hold logits."""
    squashed = decoded_sigmoids(model)
    if not squashed:
        return model
    heads = tuple(
        head._replace(logistic=True) if isinstance(head, AnchorHead) and head.output in squashed else head
        for head in model.spec.heads
    )
    nodes = tuple(replace(node, activation=LINEAR) if node.name in squashed else node for node in model.nodes)
    return replace(model, nodes=nodes, spec=model.spec._replace(heads=heads))


def _reading(head: Decoder, tensors: list[str]) -> Decoder:
    """Return the head with other tensors. Every decoder's first fields are the names of its tensors."""
    fields = head.to_json()
    return read_decoder(fields | dict(zip(fields, tensors, strict=False)))
