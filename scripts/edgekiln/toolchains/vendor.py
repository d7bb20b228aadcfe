"""Reaches a vendor's tool, and runs a kit's `compile` script with it."""

import shutil
import sys
from pathlib import Path

from edgekiln.config import machine
from edgekiln.errors import KilnError, last_lines
from edgekiln.records.spec import Tool
from edgekiln.runtime.bundle.checksums import CHECKSUMS
from edgekiln.runtime.bundle.manifest import MANIFEST, read_manifest
from edgekiln.toolchains.base import Toolchain
from edgekiln.toolchains.local import Local
from edgekiln.toolchains.select import discover, from_settings

_FAILURE_MARK = "compile: "  # how the script begins its last words


def open_toolchain(tool: Tool) -> tuple[Toolchain, float]:
    """Return the configured toolchain and its time limit. With none: one that has the program, or this machine."""
    settings, search = tool["toolchain"], tool["search"]
    if settings is None and search:
        settings = discover(search["program"], search["images"], path=machine.users_path())
        if settings is None:
            raise KilnError(f"{search['program']} was not found.\n{search['advice']}")
    settings = settings or {"run": "local"}
    return from_settings(settings, path=machine.users_path()), settings.get("timeout", machine.TOOL_TIMEOUT)


def identify_compiler(tool: Tool, kit: Path, scratch: Path) -> str:
    """Return the image's digest, and what the kit's script says of the tool and the GPU that it would use."""
    names = [name for name in read_manifest(kit)["files"] if name.startswith(("runtime/", "compile"))]
    copy_kit(kit, scratch / "kit", names)
    said = run_compile(tool, scratch / "kit", "--identity")
    version = said.strip().rpartition("\n")[2]
    return f"{open_toolchain(tool)[0].identity()} {version}".strip()


def copy_kit(kit: Path, folder: Path, names: list[str]) -> None:
    for name in [*names, MANIFEST, CHECKSUMS]:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        if (kit / name).exists():  # the script itself names what is missing
            shutil.copy(kit / name, folder / name)


def run_compile(tool: Tool, folder: Path, *arguments: str) -> str:
    toolchain, timeout = open_toolchain(tool)
    python = ["env", f"PYTHON={sys.executable}"] if isinstance(toolchain, Local) and tool["own_python"] else []
    returncode, output = toolchain.run(folder, [*python, "sh", "./compile", *arguments], timeout=timeout)
    if returncode:
        _, mark, cause = f"\n{output}".rpartition(f"\n{_FAILURE_MARK}")
        cause = cause if mark else f"It exited with status {returncode}, after:\n{last_lines(output)}"
        raise KilnError(f"The kit did not compile on {toolchain.describe()}. {cause.strip()}")
    return output
