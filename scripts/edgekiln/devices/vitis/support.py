"""Whether a model has only kinds of layer that can be put on a DPU. `prepare` then checks one DPU's limits."""

from edgekiln.devices.vitis.faults import carried_faults, describe_faults, unknown_kind
from edgekiln.devices.vitis.rewrites.averages import is_convolution
from edgekiln.devices.vitis.rewrites.heads import decoded_sigmoids
from edgekiln.devices.vitis.rewrites.sigmoids import approximable
from edgekiln.devices.vitis.rewrites.transposed import insert_zeros
from edgekiln.errors import KilnError
from edgekiln.model.graph import Model
from edgekiln.model.nodes import Activate, AvgPool, GlobalAvgPool, Node, Opaque, Shape, Slice

_ACTIVATIONS = ("linear", "relu", "relu6", "leaky", "hard_swish", "hard_sigmoid", "mish", "swish")  # two are replaced


def check_support(model: Model, device: str, precision: str, outputs: str) -> None:
    check_kinds(model)


def check_kinds(model: Model) -> None:
    """Raise one error that lists the nodes which no rewrite can put on any DPU."""
    faults = list(carried_faults(model))
    sigmoids = decoded_sigmoids(model) | {node.name for node in approximable(model)}
    model = insert_zeros(model)
    for node in model.nodes:
        if fault := _kind_fault(node, model.shapes[node.inputs[0]]):
            faults.append((node.name, fault))
        if node.activation.kind not in _ACTIVATIONS and node.name not in sigmoids:
            name = {"logistic": "sigmoid"}.get(node.activation.kind, node.activation.kind)
            faults.append(
                (node.name, f"the DPU has no {name}, and edgekiln approximates one only in a gate or output.")
            )
    if faults:
        raise KilnError(
            "\n".join(
                [
                    f"{model.source} cannot be built for a DPU:",
                    *describe_faults(faults, "node"),
                    "Use a model without these layers, or `device: onnx`, which takes them all.",
                ]
            )
        )


def _kind_fault(node: Node, source: Shape) -> str | None:
    """An opaque node has its own fault, which names the user's operators."""
    if isinstance(node, Opaque | Activate | Slice | GlobalAvgPool):
        return None
    return None if isinstance(node, AvgPool) and is_convolution(node, source) else unknown_kind(node)
