"""Which toolchain a target uses, and whether it is there. Asked before any job starts."""

from typing import Any

from edgekiln.config.schema import Config
from edgekiln.config.targets import Target


def configured_toolchain(config: Config, target: Target) -> dict[str, Any] | None:
    """The toolchain that the target names, or else the one named after its vendor's tools."""
    name = target.toolchain or (None if target.device == "rtx" else target.family)
    return config.toolchains[name].model_dump() if name in config.toolchains else None
