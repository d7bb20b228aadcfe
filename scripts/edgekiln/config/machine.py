"""Settings that belong to the build machine and not to a project. They come from the environment."""

import os
import re
from pathlib import Path

TOOL_TIMEOUT = 7200  # seconds that a vendor's tool gets, unless its toolchain says otherwise


def _folder(variable: str, default: Path) -> Path:
    value = os.environ.get(variable)
    return Path(value).expanduser().absolute() if value else default


def home() -> Path:
    """Where conda and the rule environments live. All projects of a user share it."""
    return _folder("EDGEKILN_HOME", _folder("XDG_CACHE_HOME", Path.home() / ".cache") / "edgekiln")


def cache() -> Path:
    """Where downloads and step outputs are kept. A team may share it."""
    return _folder("EDGEKILN_CACHE", home() / "cache")


def mirrors() -> list[str]:
    """Folders and base URLs to try before a source's own URL. Commas or line breaks separate them."""
    return [part.strip() for part in re.split(r"[,\n]", os.environ.get("EDGEKILN_MIRROR", "")) if part.strip()]


def step_cache_is_on() -> bool:
    """EDGEKILN_NO_CACHE=1 makes every step compute. Downloads are still kept."""
    return os.environ.get("EDGEKILN_NO_CACHE", "").lower() in ("", "0", "false", "no")


def users_path() -> str | None:
    """PATH as the user had it, before a rule's environment went in front. Vendor tools are looked for there."""
    return os.environ.get("EDGEKILN_USERS_PATH") or os.environ.get("PATH")
