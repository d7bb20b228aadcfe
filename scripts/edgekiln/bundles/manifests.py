"""The parts of a manifest that the commands rely on. Anyone may have written it, so its shape is checked first."""

from pathlib import Path, PurePosixPath
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BaseModel, Field, StrictInt, TypeAdapter, ValidationError

from edgekiln.config.devices import DEVICES
from edgekiln.config.fields import Name, check_choice, matching
from edgekiln.config.load import dotted
from edgekiln.errors import KilnError
from edgekiln.runtime.bundle.manifest import MANIFEST, read_manifest
from edgekiln.runtime.tasks.spec import Spec
from edgekiln.sources.source import all_sources

RawManifest = dict[str, Any]
RawRecord = dict[str, Any]  # what one step read and made


def stays_inside(name: str) -> str:
    path = PurePosixPath(name)
    if path.is_absolute() or ".." in path.parts or not path.parts or "\0" in name:
        raise ValueError(f"{name!r} is not the name of a file inside a folder")
    return name


_File = Annotated[str, AfterValidator(stays_inside)]
_Digest = Annotated[str, matching("[0-9a-f]{64}", "a SHA-256")]


class _Source(BaseModel):
    path: str | None = None
    urls: list[Annotated[str, Field(pattern="^(https?|ftp)://")]] = []  # never a file of this machine
    sha256: _Digest | None = None
    md5: str | None = None
    member: str | None = None
    name: str | None = None


def _check_model(model: dict[str, Any]) -> dict[str, Any]:
    for key in {key for source in all_sources() for key in source.files} & model.keys():
        _Source.model_validate(model[key])
    return model


def _check_spec(data: dict[str, Any]) -> dict[str, Any]:
    try:
        spec = Spec.from_json(data)
    except (KeyError, TypeError, AttributeError) as error:
        raise ValueError(f"it does not describe a model ({error})") from None
    _Input.model_validate(data)
    for head in spec.heads:
        TypeAdapter(type(head)).validate_python(head)
    return data


class _Input(BaseModel):
    width: int
    height: int
    channels: int
    labels: list[str]


class _Dataset(BaseModel):
    images: _Source | None = None
    labels: _Source | None = None


class _Config(BaseModel):
    models: dict[Name, Annotated[dict[str, Any], AfterValidator(_check_model)]] = Field(min_length=1, max_length=1)
    datasets: dict[Name, _Dataset]
    targets: dict[Name, dict[str, Any]] = Field(min_length=1, max_length=1)


class _Facts(BaseModel):
    pictures: dict[_File, _Digest] = {}


class _Environment(BaseModel):
    name: str
    sha256: str


class _Step(BaseModel):
    step: str
    code: str
    environment: _Environment
    settings: dict[str, Any]
    inputs: dict[str, _Digest | None]
    outputs: dict[str, _Digest]
    libraries: dict[str, str]
    facts: _Facts


class _Maker(BaseModel):
    version: Annotated[str, Field(pattern=r"^[\w.+!-]+$")]
    commit: Annotated[str, Field(pattern="^[0-9a-f]+$")] | None


class _Provenance(BaseModel):
    config: _Config
    edgekiln: _Maker
    steps: list[_Step]


class _Compiled(BaseModel):
    file: _File
    files: list[_File] = []
    tool: str
    version: str | None


class _Gate(BaseModel):
    name: str
    state: str
    summary: str


class _Rewrite(BaseModel):
    name: str


class _ModelFacts(BaseModel):
    license: str | None = None


class _Manifest(BaseModel):
    format: StrictInt
    kind: Literal["kit", "bundle"]
    target: Name
    device: Annotated[str, AfterValidator(lambda device: check_choice(device, DEVICES, "device"))]
    precision: str
    model_file: _File
    detector: Annotated[dict[str, Any], AfterValidator(_check_spec)]
    files: dict[_File, _Digest]
    compiled: _Compiled | None = None
    model: _ModelFacts = _ModelFacts()
    dpu: dict[str, Any] = {}
    gates: list[_Gate] = []
    rewrites: list[_Rewrite] = []
    accuracy: dict[str, Any] | None = None
    provenance: _Provenance | None = None


def load_manifest(folder: Path) -> RawManifest:
    try:
        manifest = read_manifest(folder)
        _Manifest.model_validate(manifest)
    except RecursionError:
        raise KilnError(f"{folder / MANIFEST} is nested too deeply to be a manifest.") from None
    except ValidationError as error:
        first = error.errors()[0]
        raise KilnError(
            f"{folder / MANIFEST} is not as edgekiln writes it: {dotted(first['loc'])}: {first['msg'].rstrip('.')}. "
            "Get the archive again, or upgrade edgekiln if a later one made it."
        ) from None
    return manifest


def stage_name(record: RawRecord) -> str:
    """A step's name, with what tells it apart where a build may run it twice."""
    settings = record["settings"]
    which = f"{settings.get('count')} from seed {settings['seed']}" if "seed" in settings else settings.get("use")
    return f"{record['step']} ({which})" if which else str(record["step"])


def stages(manifest: RawManifest) -> dict[str, RawRecord]:
    """The steps that made a kit, in the order in which they ran."""
    return {stage_name(record): record for record in (manifest.get("provenance") or {}).get("steps", [])}


def title(manifest: RawManifest) -> str:
    return f"{manifest['target']} ({manifest['device']}, {manifest['precision']}, {manifest['kind']})"
