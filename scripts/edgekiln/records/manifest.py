"""manifest.json as a build writes it, and the records of the steps that it holds."""

from typing import Any, Literal, NotRequired, TypedDict

from edgekiln.records.export import RewriteRecord
from edgekiln.records.verdict import Comparison, GateRecord, JudgedBy, Speed


class Environment(TypedDict):
    name: str
    sha256: str


class StepKey(TypedDict):
    """All that a step's result depends on. Its digest is the cache key."""

    step: str
    code: str
    environment: Environment
    settings: dict[str, Any]
    inputs: dict[str, Any]  # each one's digest; None for a folder. Those of a list are `name/0`, `name/1` and so on
    vendor_tool: NotRequired[str]
    cpu: NotRequired[str]  # only where the result may depend on it


class StepRecord(StepKey):
    """step.json. The manifest's copy has no `warnings`."""

    outputs: dict[str, str]
    libraries: dict[str, str]
    facts: dict[str, Any]
    warnings: NotRequired[list[str]]
    command: str


class Request(TypedDict):
    """What was asked for, and of which edgekiln."""

    config: dict[str, Any]  # builds this one target
    edgekiln: dict[str, str | None]  # its version and commit


class Provenance(Request):
    steps: list[StepRecord]  # in an order that they can run in


class ModelSize(TypedDict):
    parameters: int
    operations: int
    license: NotRequired[str]  # as the user's file states it


class BuildSections(TypedDict, total=False):
    """How the model was changed, judged and built. A kit that was made outside the workflow has none of these."""

    model: ModelSize
    rewrites: list[RewriteRecord]
    gates: list[GateRecord]
    accuracy: Comparison | None
    judged_by: JudgedBy | None
    speed: Speed
    provenance: Provenance


class Manifest(BuildSections):
    """Sealing adds `files`, compiling adds `compiled`, and a device family adds a section of its own."""

    format: int
    kind: Literal["kit", "bundle"]
    target: str
    device: str
    precision: str
    backend: str
    compiler: str | None
    model_file: str
    detector: dict[str, Any]  # see `runtime.tasks.spec.Spec`
