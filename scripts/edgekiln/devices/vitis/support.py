"""Whether a model has only kinds of layer that can be put on a DPU. `prepare` then checks one DPU's limits."""

from edgekiln.devices.vitis.faults import carried_faults, describe_faults, unknown_kind
from edgekiln.devices.vitis.rewrites.heads import decoded_sigmoids
from edgekiln.errors import KilnError
from edgekiln.model.graph import Model
from edgekiln.model.nodes import Activate, Opaque, Slice

_REWRITTEN = (Activate, Slice)
_ACTIVATIONS = ("linear", "relu", "relu6", "leaky", "hard_swish", "mish", "swish")  # the last two are replaced


def check_support(model: Model, device: str, precision: str, outputs: str) -> None:
    check_kinds(model)


def check_kinds(model: Model) -> None:
    """Raise one error that lists the nodes which no rewrite can put on any DPU."""
    faults, decoded = list(carried_faults(model)), decoded_sigmoids(model)
    for node in model.nodes:
        if not isinstance(node, (Opaque, *_REWRITTEN)) and (fault := unknown_kind(node)):
            faults.append((node.name, fault))
        if node.activation.kind not in _ACTIVATIONS and node.name not in decoded:
            name = {"logistic": "sigmoid"}.get(node.activation.kind, node.activation.kind.replace("_", "-"))
            faults.append((node.name, f"edgekiln cannot put a {name} activation on the DPU."))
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
