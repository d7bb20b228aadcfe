"""The steps that any target may have. Those of one source or one device family are declared in its package."""

from dataclasses import dataclass
from typing import Any, Literal

from edgekiln.records.layout import REPORT
from edgekiln.records.manifest import Request
from edgekiln.records.spec import After, File, Local, Output, StepSpec, Tool
from edgekiln.records.verdict import Limits

MODEL_FILE = Output("model.npz")  # what a source's step writes
EXPORT_FILE = Output("export.json")  # what each step that changes or exports a model writes
PICTURES_FILE = Output("pictures.zip")
RESULTS_FILE = Output("detections.json")
REPLACED_MODEL = "replaced.npz"  # beside a shipped file whose export.json has `replaced`


@dataclass(frozen=True, kw_only=True)
class FetchSource(StepSpec[File]):
    rule, cached = "fetch_source", False  # the store keeps downloads by itself
    FILE = Output("file")

    file: File | None = None
    source: Local[dict[str, Any]]
    lock_file: Local[str]
    key: Local[str]
    urls_in: Local[str]  # the environment variable that holds them


@dataclass(frozen=True, kw_only=True)
class GeneratePictures(StepSpec[File]):
    rule = "generate_pictures"
    PICTURES = PICTURES_FILE

    count: int
    seed: int


@dataclass(frozen=True, kw_only=True)
class SelectPictures(StepSpec[File]):
    # Reading the chosen pictures costs no more than finding their digests would. Later steps are keyed on the output,
    # so adding other files to a folder recomputes nothing.
    rule, cached = "select_pictures", False
    PICTURES = PICTURES_FILE

    images: File
    labels: File | None = None
    leave_out: File | None = None
    use: Literal["calibration", "evaluation"]
    count: int
    spare_some: bool = False  # keep a fifth of a small set for the gate
    skip: int = 0
    chosen: bool = False  # whether the user named this set for the gate
    spread: bool = False  # take from each sub-folder in turn, and not in the order of the names
    folder: list[str] | None = None  # this and the next three are the data set's keys of the same names
    labels_folder: list[str] | None = None
    names: list[str] | None = None
    keypoints: bool | None = None
    supported: After[File | None] = None  # see `CheckOperators`
    shown: Local[dict[str, str]]


@dataclass(frozen=True, kw_only=True)
class CheckOperators(StepSpec[File]):
    """The slow steps wait for this one, so that a model which the device cannot take is refused at once."""

    rule = "check_operators"
    PASSED = Output("passed")

    model: File
    family: str
    device: str
    precision: str
    outputs: str


@dataclass(frozen=True, kw_only=True)
class CheckFile(StepSpec[File]):
    rule = "check_file"
    CHECKS, PICTURE, SPEED = Output("checks.json"), Output("picture.png"), Output("speed.json")

    file: File
    export: File
    model: File
    original: File | None = None  # see `ModelSource.original`
    pictures: File | None = None
    picture: File | None = None  # in place of one of those
    source: str
    family: str
    precision: str
    quantizer: str
    board: dict[str, Any]  # the device and its hardware, where the speed depends on them


@dataclass(frozen=True, kw_only=True)
class DetectFloat(StepSpec[File]):
    rule = "detect_float"
    RESULTS = RESULTS_FILE

    model: File
    original: File | None = None
    pictures: File
    source: str


@dataclass(frozen=True, kw_only=True)
class DetectShipped(StepSpec[File]):
    rule = "detect_shipped"
    RESULTS = RESULTS_FILE

    file: File
    export: File
    pictures: File
    family: str


@dataclass(frozen=True, kw_only=True)
class Scored(StepSpec[File]):
    """The gate's pictures, and both models' results on them. A target has all three, or none."""

    pictures: File | None = None
    original: File | None = None
    shipped: File | None = None


@dataclass(frozen=True, kw_only=True)
class JudgeGates(Scored[File]):
    rule = "judge_gates"
    VERDICT = Output("verdict.json")

    checks: File
    speed: File
    min_fps: float | None
    supported: After[File | None] = None  # see `CheckOperators`
    export: File
    model: File | None = None  # this and the next are read only to explain a failure
    calibration: File | None = None
    limits: Limits | None
    precision: str


@dataclass(frozen=True, kw_only=True)
class Judged(StepSpec[File]):
    """What the report and the kit both say of a target."""

    is_artifact = True

    verdict: File
    export: File
    records: list[File]
    picture: File
    target: str
    device: str
    precision: str
    recipe: Request


@dataclass(frozen=True, kw_only=True)
class WriteReport(Judged[File], Scored[File]):
    rule, owns_folder = "write_report", False
    PAGE = Output(REPORT)


@dataclass(frozen=True, kw_only=True)
class AssembleKit(Judged[File]):
    rule = "assemble_kit"
    MANIFEST = Output("kit/manifest.json")

    file: File
    report: After[File | None] = None
    family: str
    device_settings: dict[str, Any]


class AssembleBundle(AssembleKit[File]):
    rule, module = "assemble_bundle", "assemble_kit"
    MANIFEST = Output("bundle/manifest.json")


@dataclass(frozen=True, kw_only=True)
class OfferKit(AssembleKit[File]):
    """For a sweep: the kit or bundle and its archive if the gates passed, and no failure if they did not."""

    rule, owns_folder = "offer_kit", False
    cached = False  # it writes a folder beside its output
    MANIFEST = Output("offer.json")  # says which archive there is, if any

    compiled: bool


@dataclass(frozen=True, kw_only=True)
class CompileKit(StepSpec[File]):
    rule, is_artifact = "compile_kit", True
    MANIFEST = AssembleBundle.MANIFEST

    kit: File
    tool: Local[Tool]


@dataclass(frozen=True, kw_only=True)
class PackBundle(StepSpec[File]):
    rule, module, is_artifact, owns_folder = "pack_bundle", "pack_archive", True, False
    ARCHIVE = Output("{job}.tar.gz")

    manifest: File
    name: str


class PackKit(PackBundle[File]):
    rule, module = "pack_kit", "pack_archive"
    ARCHIVE = Output("{job}_kit.tar.gz")


@dataclass(frozen=True, kw_only=True)
class DrawDetections(StepSpec[File]):
    rule, is_artifact, owns_folder = "draw_detections", True, False
    PICTURE = Output("detections.jpg")

    bundle: File
    pictures: File
