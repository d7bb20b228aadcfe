"""The verdicts on a file that is about to ship, in the words that the terminal, the manifest and the report use."""

from collections.abc import Mapping, Sequence
from typing import Any, Literal, NamedTuple

from edgekiln.evaluate.parity import TOLERANCES

_WORST_LAYERS = 3
_USELESS_AP50 = 1.0


class Gate(NamedTuple):
    name: str
    state: Literal["passed", "failed", "not run"]
    summary: str


def parity_gate(suffix: str, error: float, precision: str) -> Gate:
    found = (
        f"differs from the model by {error:.2g} on a sample picture, and {precision} allows {TOLERANCES[precision]:g}."
    )
    if error <= TOLERANCES[precision]:
        return Gate("parity", "passed", f"The {suffix} file {found}")
    advice = {
        "fp32": "Please report this, with the cfg.",
        "fp16": "The model's values may be too large for fp16: use fp32.",
        "int8": "Calibrate on pictures like those that the device will see.",
    }
    return Gate("parity", "failed", f"The {suffix} file {found} {advice[precision]}")


def limits_gate(faults: Sequence[str]) -> Gate:
    if not faults:
        return Gate("DPU limits", "passed", "Every fix position and shift in the graph is within the DPU's limits.")
    return Gate("DPU limits", "failed", f"The graph breaks {len(faults)} of the DPU's limits: {'; '.join(faults[:5])}.")


def accuracy_gate(
    accuracy: Mapping[str, Any] | None, limits: Mapping[str, float] | None, layers: Sequence[Mapping[str, Any]]
) -> Gate:
    """`accuracy` is from `accuracy.compare`, and `limits` has max_loss and min_agreement."""
    if limits is None:
        return Gate("accuracy", "not run", "It is turned off by `evaluation: false`.")
    if accuracy is None:
        return Gate("accuracy", "not run", "It has no pictures of its own. Give `evaluation` a data set.")
    pictures = f"{accuracy['pictures']} pictures"
    if accuracy["labelled"]:
        before, after, loss = accuracy["float"], accuracy["shipped"], accuracy["loss"]
        if before["ap50"] < _USELESS_AP50 or before["ap50"] <= limits["max_loss"]:
            return Gate("accuracy", "not run", _nothing_to_lose(accuracy, limits["max_loss"]))
        passed = loss <= limits["max_loss"]
        summary = (
            f"AP50 {after['ap50']:.2f} against {before['ap50']:.2f} in float (AP50:95 {after['ap']:.2f} against "
            f"{before['ap']:.2f}) on {pictures}: a loss of {loss:.2f}, and max_loss is {limits['max_loss']:g}."
        )
    else:
        if accuracy["agreement"] is None:
            text = f"The float model finds nothing in the {pictures}, so there is nothing to agree with."
            return Gate("accuracy", "not run", text)
        passed = accuracy["agreement"] >= limits["min_agreement"]
        summary = (
            f"Agreement with the float model is {accuracy['agreement']:.1f} on {pictures} without labels, and "
            f"min_agreement is {limits['min_agreement']:g}. max_loss was not applied: it needs `labels`."
        )
    summary += _split_loss(accuracy)
    return Gate("accuracy", "passed", summary) if passed else Gate("accuracy", "failed", summary + _advice(layers))


def _nothing_to_lose(accuracy: Mapping[str, Any], max_loss: float) -> str:
    agreement = accuracy["agreement"]
    return (
        f"The float model itself has an AP50 of {accuracy['float']['ap50']:.2f}, too little for a max_loss of "
        f"{max_loss:g} to judge by. Do the labels belong to this model?"
    ) + ("" if agreement is None else f" Without them, the gate would judge the agreement, which is {agreement:.1f}.")


def _split_loss(accuracy: Mapping[str, Any]) -> str:
    if "replacement_loss" not in accuracy:
        return ""
    replacement, int8 = accuracy["replacement_loss"], accuracy["int8_loss"]
    return f" Replacing the activations cost {replacement:.2f} points, and INT8 {int8:.2f}."


def _advice(layers: Sequence[Mapping[str, Any]]) -> str:
    worst = sorted(layers, key=lambda layer: -layer["share"])[:_WORST_LAYERS]
    named = ", ".join(f"{layer['name']} ({layer['where']})" for layer in worst)
    culprits = f" The layers that lose the most are {named}." if worst else ""
    return f"{culprits} Calibrate on more pictures like those that the device will see, or loosen the limit."
