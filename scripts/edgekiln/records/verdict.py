"""The gates' verdict on a target, as verdict.json and the manifest hold it. AP and agreement are in points."""

from collections.abc import Iterable
from typing import Literal, NamedTuple, NotRequired, TypeAlias, TypedDict

MIN_AGREEMENT = 80.0  # the default
AP_LOSS_FACTOR = 2  # the default max_ap_loss, over max_loss

State = Literal["passed", "failed", "not run"]
JudgedBy = Literal["labels", "agreement"]
Points: TypeAlias = float  # for the types that have a key named `float`
Interval = list[float]  # the two ends of a 95% confidence interval


class Limits(TypedDict):
    max_loss: float
    min_agreement: float
    max_ap_loss: NotRequired[float]
    min_ap50: NotRequired[float]


class GateRecord(TypedDict):
    name: str
    state: State
    summary: str


class Gate(NamedTuple):
    name: str
    state: State
    summary: str

    def record(self) -> GateRecord:
        return GateRecord(name=self.name, state=self.state, summary=self.summary)


class ModelScores(TypedDict):
    ap50: float
    ap: float


class ClassScores(TypedDict):
    """One class's AP50 in each model."""

    label: str
    objects: int
    float: Points
    shipped: Points
    replaced: NotRequired[Points]


class Mismatch(TypedDict):
    """A labelled class whose objects the float model finds, but as another class."""

    label: str
    found_as: str
    objects: int


class Accuracy(TypedDict):
    """Without labels, the float model's confident boxes are the truth for every AP."""

    pictures: int
    labelled: bool
    altered: bool  # whether the pictures are altered copies of the calibration's
    float: ModelScores
    shipped: ModelScores
    replaced: NotRequired[ModelScores]  # the float model after its activations were replaced
    loss: Points  # of AP50
    ap_loss: Points  # of AP50:95
    weighted_ap_loss: Points  # the same, with each class weighted by its objects
    replacement_loss: NotRequired[Points]
    int8_loss: NotRequired[Points]
    best_class_loss: NotRequired[Points]  # with `outputs: boxes`: what the float model's second classes are worth
    agreement: Points | None  # None if the float model has no confident box
    score_error: Points  # in per cent
    estimated_loss: Points  # of AP50, from the score error
    intervals: dict[str, Interval]  # of `ap50`, `agreement` and the losses, by their keys
    classes: list[ClassScores]
    collapsed: list[ClassScores]  # by the labels; empty without them
    collapsed_in_agreement: list[ClassScores]
    mismatches: list[Mismatch]
    constant: bool  # whether the float model gives the same boxes for every picture


class Verdict(TypedDict):
    passed: bool
    gates: list[GateRecord]
    accuracy: Accuracy | None
    judged_by: JudgedBy | None


def gate_states(gates: Iterable[GateRecord]) -> dict[str, State]:
    """Return each gate's state by its name. A gate that ran on several files failed if one of them did."""
    states: dict[str, State] = {}
    for gate in gates:
        if states.get(gate["name"]) != "failed":
            states[gate["name"]] = gate["state"]
    return states


def describe_states(gates: Iterable[GateRecord]) -> str:
    """Return a phrase such as 'parity passed, accuracy not run'."""
    return ", ".join(f"{name} {state}" for name, state in gate_states(gates).items())
