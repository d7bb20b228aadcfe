"""The whole of config.yaml."""

from typing import Annotated, Any

from pydantic import BeforeValidator, Field

from edgekiln.config.fields import ConfigSection, Name, absolute, listed, name_in
from edgekiln.config.inputs import DatasetConfig, ToolchainConfig
from edgekiln.config.models import ModelConfig
from edgekiln.config.sweeps import Sweep
from edgekiln.config.targets import Target

KIT_SUFFIX = "_kit"


def _folder_or_url(value: Any) -> Any:
    return absolute(value) if isinstance(value, str) and "://" not in value else value


class Publish(ConfigSection):
    """Where a group's good bundles go. A bare folder or URL stands for `to`."""

    shorthand = "to"

    to: Annotated[str, BeforeValidator(_folder_or_url)]
    """A folder, or any fsspec URL such as s3://bucket/edge."""
    groups: Annotated[list[Annotated[str, name_in("groups", "group")]], BeforeValidator(listed)] = Field(
        ["nightly"], validate_default=True
    )
    """Building one of these groups publishes it."""


class Config(ConfigSection):
    """An edgekiln project."""

    models: dict[Name, ModelConfig] = {}
    """ONNX files and Darknet detectors, by name."""
    datasets: dict[Name, DatasetConfig] = {}
    """Pictures for calibration and for the accuracy gate, by name."""
    targets: dict[Name, Target] = {}
    """What to build, by name."""
    groups: dict[Name, Annotated[list[Annotated[str, name_in("goals", "target")]], BeforeValidator(listed)]] = {}
    """Lists of targets and kits that are built under one name."""
    sweeps: dict[Name, Sweep] = {}
    """Variants of a target to choose among, by name."""
    toolchains: dict[Name, ToolchainConfig] = {}
    """Where vendor tools run, by name."""
    publish: Publish | None = None
    """Where nightly bundles are kept."""
