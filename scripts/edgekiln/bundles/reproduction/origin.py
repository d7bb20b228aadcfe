"""How to get the edgekiln that made a bundle. It has no fixed address, so this goes by where this copy came from."""

import json
import re
import shlex
import subprocess
from collections.abc import Mapping
from contextlib import suppress
from importlib import metadata
from pathlib import Path
from typing import Any

from edgekiln.store.urls import public_url

PLACEHOLDER = "<URL of edgekiln's repository>"


def install_command(maker: Mapping[str, Any], root: Path) -> str:
    """`maker` is the manifest's version and commit. `root` is this copy's workflow folder."""
    if not maker["commit"]:
        return f"pip install <the wheel of edgekiln {maker['version']}>"
    origin = _of_checkout(root) or _of_installed_copy()
    requirement = f"git+{_without_password(origin) if origin else PLACEHOLDER}@{maker['commit']}"
    return f"pip install {shlex.quote(requirement) if origin else requirement}"


def _of_checkout(root: Path) -> str | None:
    if not (root / ".git").exists():
        return None
    with suppress(OSError, subprocess.CalledProcessError):
        command = ["git", "-C", str(root), "remote", "get-url", "origin"]
        remote = subprocess.run(command, capture_output=True, text=True, check=True).stdout.strip()
        if "://" in remote:
            return remote
        if short := re.fullmatch(r"([^/:]+):/?(.+)", remote):  # git's short form, user@host:path
            return f"ssh://{short[1]}/{short[2]}"
        return (root / remote).resolve().as_uri()
    return root.as_uri()


def _of_installed_copy() -> str | None:
    """pip notes the address of what it installs from a repository."""
    with suppress(metadata.PackageNotFoundError, ValueError):
        noted = json.loads(metadata.distribution("edgekiln").read_text("direct_url.json") or "{}")
        if "vcs_info" in noted or "dir_info" in noted:
            return str(noted["url"])
    return None


def _without_password(url: str) -> str:
    return public_url(url) if url.startswith("http") else url
