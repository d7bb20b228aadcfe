"""Opens the toolchain of a step that calls a vendor's tool."""

from edgekiln.config import machine
from edgekiln.devices.vitis import toolchain as vitis
from edgekiln.errors import KilnError
from edgekiln.steps.runner import Step
from edgekiln.toolchains.base import Toolchain
from edgekiln.toolchains.select import discover, from_settings


def open_toolchain(step: Step, vitis_program: str | None = None) -> tuple[Toolchain, float]:
    """The configured toolchain and its time limit. With none: one that has AMD's program, or else this machine."""
    settings = step.local["toolchain"]
    if settings is None and vitis_program:
        settings = discover(vitis_program, vitis.IMAGES, path=machine.users_path())
        if settings is None:
            raise KilnError(f"{vitis_program} was not found.\n{vitis.how_to_get(vitis_program)}")
    settings = settings or {"run": "local"}
    return from_settings(settings, path=machine.users_path()), settings.get("timeout", machine.TOOL_TIMEOUT)
