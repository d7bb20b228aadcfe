"""Makes each head a convolution that nothing reads, and that ends in no sigmoid.

The compiler takes the tensors that nothing reads as the outputs. A head also needs a fix position of its own, since
the one that suits the decoder saturates the large negative logits.
"""

from dataclasses import replace

from edgekiln.model.activations import LINEAR, LOGISTIC
from edgekiln.model.graph import Model
from edgekiln.model.nodes import Conv
from edgekiln.model.passes.edit import copier
from edgekiln.runtime.tasks.detection.anchor import anchor_heads


def separate_heads(model: Model) -> Model:
    nodes, heads = list(model.nodes), []
    for head in anchor_heads(model.spec):
        node, name = model.by_name[head.output], f"{head.output}_head"
        # The fold of scale_x_y scales the weights, which scales the output only if that is linear.
        if not isinstance(node, Conv) or (head.scale_x_y != 1 and node.activation not in (LINEAR, LOGISTIC)):
            nodes.append(copier(name, node.name, model.shapes[node.name].channels, node.line))
        elif model.readers[node.name]:
            nodes.append(replace(node, name=name))
        else:
            name = node.name
        heads.append(head._replace(output=name))
    if len(nodes) == len(model.nodes):
        return model
    return replace(model, spec=model.spec._replace(heads=tuple(heads))).with_nodes(nodes)


def drop_head_sigmoids(model: Model) -> Model:
    """The heads must be separate already. They keep their names, and now hold logits."""
    squashed = {name for name in model.outputs if model.by_name[name].activation == LOGISTIC}
    if not squashed:
        return model
    heads = tuple(
        head._replace(logistic=True) if head.output in squashed else head for head in anchor_heads(model.spec)
    )
    nodes = tuple(replace(node, activation=LINEAR) if node.name in squashed else node for node in model.nodes)
    return replace(model, nodes=nodes, spec=model.spec._replace(heads=heads))
