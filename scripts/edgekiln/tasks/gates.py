"""The gates that are the same for every task, in the words that the terminal, the manifest and the report use."""

import math

from edgekiln.records.verdict import Gate

# Float32 differs only by the order of its sums. INT8 must just be the same model: the accuracy gate is its real test.
TOLERANCES = {"fp32": 1e-3, "fp16": 0.05, "int8": 0.5}


def parity_gate(suffix: str, error: float, precision: str) -> Gate:
    found = (
        f"differs from the model by {error:.2g} on a sample picture, and {precision} allows {TOLERANCES[precision]:g}."
    )
    if error <= TOLERANCES[precision]:
        return Gate("parity", "passed", f"The {suffix} file {found}")
    if not math.isfinite(error):
        found = "gives NaN, infinity or outputs of the wrong shape on a sample picture."
    advice = {
        "fp32": "Please report this, with the model.",
        "fp16": "The model's values may be too large for fp16: use fp32.",
        "int8": "Calibrate on pictures like those that the device will see.",
    }
    return Gate("parity", "failed", f"The {suffix} file {found} {advice[precision]}")


def import_gate(error: float) -> Gate:
    found = f"edgekiln's float model differs from the original file by {error:.2g} on a sample picture."
    return Gate("parity", "failed", f"{found} Please report this, with the model.")


def unjudged_accuracy(turned_off: bool) -> Gate:
    if turned_off:
        return Gate("accuracy", "not run", "It is turned off by `evaluation: false`.")
    return Gate("accuracy", "not run", "A float target has it only when `evaluation` names a data set.")
