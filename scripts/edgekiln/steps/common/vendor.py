"""Opens the toolchain of a step that calls a vendor's tool."""

from edgekiln.config import machine
from edgekiln.errors import KilnError
from edgekiln.records.spec import Tool
from edgekiln.toolchains.base import Toolchain
from edgekiln.toolchains.select import discover, from_settings


def open_toolchain(tool: Tool) -> tuple[Toolchain, float]:
    """Return the configured toolchain and its time limit. With none: one that has the program, or this machine."""
    settings, search = tool["toolchain"], tool["search"]
    if settings is None and search:
        settings = discover(search["program"], search["images"], path=machine.users_path())
        if settings is None:
            raise KilnError(f"{search['program']} was not found.\n{search['advice']}")
    settings = settings or {"run": "local"}
    return from_settings(settings, path=machine.users_path()), settings.get("timeout", machine.TOOL_TIMEOUT)
