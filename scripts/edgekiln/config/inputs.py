"""The config's sources, data sets and toolchains."""

from pathlib import PurePosixPath
from typing import Annotated, Any, Literal, Self
from urllib.parse import unquote, urlsplit

from pydantic import AfterValidator, BeforeValidator, Field, NonNegativeInt, PositiveFloat, model_validator

from edgekiln.config.fields import ConfigSection, LocalPath, absolute, listed, matching
from edgekiln.config.machine import TOOL_TIMEOUT
from edgekiln.runtime.redaction import ENCODE_IT, is_misread, redacted

# The address is not echoed, since it may hold a password.


def _well_formed(url: Any) -> Any:
    if isinstance(url, str) and is_misread(url):
        raise ValueError(f"the address has no host and port where they belong. {ENCODE_IT}.")
    return url


Url = Annotated[
    str,
    Field(pattern=r"^((https?|ftp)://([^\s/\[\]]+|\[[0-9a-fA-F:]+\](:\d+)?)(/\S*)?|file:///.+)$"),
    BeforeValidator(_well_formed),
]


class SourceConfig(ConfigSection):
    """A file: a path or a URL alone, or these keys."""

    shorthand = "path"

    path: LocalPath | None = None
    """Relative to the config file."""
    url: Annotated[list[Url], BeforeValidator(listed, json_schema_input_type=str | list[str])] = []
    """An http, https, ftp or file address. One with no checksum is pinned in edgekiln.lock on first use."""
    urls: Annotated[list[Url], BeforeValidator(listed)] = []
    """Several addresses of one file, tried in order."""
    sha256: Annotated[str, matching(r"[0-9a-fA-F]{64}", "64 hexadecimal digits")] | None = None
    """Of the whole file: the archive, if there is a `member`."""
    md5: Annotated[str, matching(r"[0-9a-fA-F]{32}", "32 hexadecimal digits")] | None = None
    """For publishers who give no sha256."""
    member: str | None = None
    """The file to take from a zip or tar archive."""
    name: str | None = None
    """The file's name in messages and mirrors, where its URL shows none."""

    @classmethod
    def key_for(cls, text: str) -> str:
        return "url" if "://" in text else "path"

    @model_validator(mode="after")
    def _has_one_origin(self) -> Self:
        if bool(self.path) == bool(self.addresses):
            raise ValueError("give either `path` or `url`.")
        return self

    @property
    def addresses(self) -> list[str]:
        return self.url + self.urls

    @property
    def file_name(self) -> str:
        whole = self.member or self.name or self.path or unquote(urlsplit(redacted(self.addresses[0])).path)
        return PurePosixPath(whole).name or "file"

    @property
    def is_plain_path(self) -> bool:
        """Whether steps can read it where it lies."""
        return bool(self.path) and not (self.sha256 or self.md5 or self.member)


class Generated(ConfigSection):
    """Labelled pictures of shapes, as the demo uses."""

    count: Annotated[int, Field(ge=1, le=100_000)]
    """How many."""
    seed: NonNegativeInt
    """Of the first picture."""


def _inner_path(text: str) -> str:
    path = PurePosixPath(text.replace("\\", "/"))
    if not text.strip() or path.is_absolute() or ".." in path.parts:
        raise ValueError(
            f"found {text[:100]!r}, and expected a path inside the folder or archive, such as valid/images."
        )
    return str(path)


_InnerPaths = Annotated[
    list[Annotated[str, AfterValidator(_inner_path)]],
    Field(min_length=1),
    BeforeValidator(listed, json_schema_input_type=str | list[str]),
]


class DatasetConfig(ConfigSection):
    """Pictures, with or without labels. A bare source stands for `images`."""

    shorthand = "images"

    images: SourceConfig | None = None
    """A folder (with its subfolders), a zip or tar archive, or a list file such as Darknet's train.txt."""
    folder: _InnerPaths | None = None
    """The part of `images` to use, such as valid/images in an archive: one or more folders or list files."""
    labels: SourceConfig | None = None
    """A COCO JSON file, or a folder or archive that holds YOLO .txt files, COCO JSON or Pascal VOC XML.
    It may be the same as `images`."""
    labels_folder: _InnerPaths | None = None
    """The part of `labels` to use: one or more folders or COCO JSON files."""
    names: Annotated[list[str], Field(min_length=1)] | None = None
    """The classes that the ids in .txt labels stand for, where they are not the model's. They are paired by name."""
    keypoints: bool | None = None
    """Whether a long row of a .txt label is a box with keypoints, and not a polygon. By default its numbers tell."""
    generated: Generated | None = None
    """In place of `images` and `labels`."""

    @model_validator(mode="after")
    def _has_pictures(self) -> Self:
        if bool(self.images) == bool(self.generated):
            raise ValueError("give `images`: a folder, an archive or a list file.")
        if self.generated and self.labels:
            raise ValueError("generated pictures have their own labels. Remove `labels`.")
        if self.generated and self.folder:
            raise ValueError("`folder` is a part of `images`, and generated pictures have none. Remove it.")
        for key in ("labels_folder", "names", "keypoints"):
            if getattr(self, key) and not self.labels:
                raise ValueError(f"`{key}` says how to read `labels`. Add `labels`, or remove it.")
        return self


class ToolchainConfig(ConfigSection):
    """Where a vendor's tool runs. One named `vitis` or `tensorrt` serves the targets that name none, except `rtx`."""

    run: Literal["local", "docker", "podman", "apptainer", "ssh"]
    """The kind."""
    image: str | None = None
    """For docker and podman, an image that is already pulled. For apptainer, the path of a SIF file."""
    host: str | None = None
    """For ssh: a host or user@host, as `ssh` takes it."""
    ssh_config: LocalPath | None = None
    """For ssh: a config file in place of ~/.ssh/config."""
    args: list[str] = []
    """More arguments for the container runtime or for ssh, such as `[--gpus, all]`."""
    timeout: PositiveFloat = TOOL_TIMEOUT
    """Seconds after which the tool is stopped."""

    @model_validator(mode="before")
    @classmethod
    def _locate_sif(cls, value: object) -> object:
        if isinstance(value, dict) and value.get("run") == "apptainer" and isinstance(value.get("image"), str):
            return value | {"image": absolute(value["image"])}
        return value

    @model_validator(mode="after")
    def _has_what_its_kind_needs(self) -> Self:
        needed = {"local": None, "ssh": "host"}.get(self.run, "image")
        for key in ("image", "host"):
            if (key == needed) != bool(getattr(self, key)):
                raise ValueError(f"`run: {self.run}` {'needs' if key == needed else 'takes no'} `{key}`.")
        return self
