"""The gates' verdict on a target, as verdict.json and the manifest hold it. AP and agreement are in points."""

from collections.abc import Iterable, Mapping
from typing import Any, Literal, NamedTuple, NotRequired, TypeAlias, TypedDict

MAX_LOSS, MIN_AGREEMENT = 2.0, 80.0  # the defaults
AP_LOSS_FACTOR = 2  # the default max_ap_loss, over max_loss

State = Literal["passed", "failed", "not run"]
JudgedBy = Literal["labels", "agreement"]
Points: TypeAlias = float  # for the types that have a key named `float`
Interval = list[float]  # the two ends of a 95% confidence interval


class Limits(TypedDict):
    max_loss: float
    min_agreement: float
    states_max_loss: NotRequired[bool]  # whether the user wrote it. `tensors` has no default for it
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
    """One class's AP50, or top-1, in each model. A classifier's `objects` are pictures."""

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


class Comparison(TypedDict):
    """What every task measures of the shipped file and the float model."""

    pictures: int
    labelled: bool
    altered: bool  # whether the pictures are altered copies of the calibration's
    loss: Points  # of AP50 or top-1, and without labels of agreement
    replacement_loss: NotRequired[Points]  # this and the next are its parts, if activations were replaced
    int8_loss: NotRequired[Points]
    agreement: Points | None  # None if the float model has no result to agree with
    intervals: dict[str, Interval]  # of `ap50` or `top1`, `agreement` and the losses, by their keys
    constant: bool  # whether the float model gives the same results for every picture


class ClassComparison(Comparison):
    """What the tasks that have classes share. Without labels, the float model's results are the truth."""

    estimated_loss: Points  # from the scores alone
    classes: list[ClassScores]
    collapsed: list[ClassScores]  # by the labels; empty without them
    collapsed_in_agreement: list[ClassScores]
    mismatches: list[Mismatch]


class Accuracy(ClassComparison):
    """A detector's. Without labels, the float model's confident boxes are the truth for every AP."""

    float: ModelScores
    shipped: ModelScores
    replaced: NotRequired[ModelScores]  # the float model after its activations were replaced
    ap_loss: Points  # of AP50:95
    weighted_ap_loss: Points  # the same, with each class weighted by its objects
    best_class_loss: NotRequired[Points]  # with `outputs: boxes`: what the float model's second classes are worth
    score_error: Points  # in per cent


class TopScores(TypedDict):
    top1: float
    top5: NotRequired[float]  # of a model with more than five classes


class ClassifierAccuracy(ClassComparison):
    task: Literal["classify"]
    scored: int  # the pictures that top-1 is measured on: with labels, those whose folder is a class
    float: TopScores
    shipped: TopScores
    replaced: NotRequired[TopScores]
    paired_by: Literal["name", "order"] | None  # how folders became classes
    unmatched_folders: list[str]
    float_classes: int  # how many classes are the float model's best in some picture
    shipped_constant: bool


class OutputAgreement(TypedDict):
    name: str  # in the user's file
    agreement: Points
    replaced: NotRequired[Points]
    interval: Interval
    low: float  # of the float model's values
    high: float
    channels: int
    collapsed: list[int]  # the channels that have lost their signal


class TensorAgreement(Comparison):
    """`agreement` is that of the worst output."""

    task: Literal["tensors"]
    outputs: list[OutputAgreement]


class LayerTime(TypedDict):
    name: str
    milliseconds: float


class Speed(TypedDict):
    dpu_fps: float
    milliseconds: float
    clock_mhz: int
    median_error: float  # this and the next are shares of the true rate, on networks that the fit did not see
    worst_error: float
    caveats: list[str]  # what it leaves out, and where it has little evidence
    layers: list[LayerTime]


class Verdict(TypedDict):
    passed: bool
    gates: list[GateRecord]
    accuracy: Any  # the task's own kind of Comparison, or None
    judged_by: JudgedBy | None
    speed: NotRequired[Speed]


# What pages and messages call the keys of `headline`. `max_drop` holds the first of MAIN_FIGURES that was measured.
FIGURES = {"ap50": "AP50", "ap": "AP50:95", "top1": "Top-1", "top5": "Top-5", "agreement": "Agreement"}
MAIN_FIGURES = ("ap50", "top1", "agreement")


def headline(accuracy: Mapping[str, Any]) -> dict[str, float]:
    """Return the overall figures of any task, as far as they were measured."""
    figures = {} if accuracy.get("agreement") is None else {"agreement": accuracy["agreement"]}
    return figures | {**accuracy["shipped"], "loss": accuracy["loss"]} if accuracy.get("labelled") else figures


def name_figures(figures: Mapping[str, float]) -> dict[str, str]:
    """Return the names of a headline's keys, in the order in which they are shown."""
    names = {key: name for key, name in FIGURES.items() if key in figures and key != "agreement"}
    if names and "loss" in figures:
        names["loss"] = f"{next(iter(names.values()))} lost"
    return names | ({"agreement": FIGURES["agreement"]} if "agreement" in figures else {})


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
