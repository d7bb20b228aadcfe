"""From a toolchain's settings to the toolchain, and finding one when the config names none."""

import shutil
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any

from edgekiln.errors import KilnError, did_you_mean
from edgekiln.toolchains.base import Toolchain
from edgekiln.toolchains.containers import Apptainer, Container
from edgekiln.toolchains.local import Local
from edgekiln.toolchains.remote import Remote
from edgekiln.toolchains.ssh import Ssh

KINDS = ("local", "docker", "podman", "apptainer", "ssh")


def from_settings(settings: Mapping[str, Any], *, path: str | None) -> Toolchain:
    """`settings` has the keys run, image, host, ssh_config and args. `path` is the user's PATH, or None for ours."""
    kind, args = str(settings.get("run")), tuple(map(str, settings.get("args") or ()))
    if kind not in KINDS:
        raise KilnError(f"A toolchain has `run: {kind}`. The kinds are {', '.join(KINDS)}.{did_you_mean(kind, KINDS)}")
    if kind == "local":
        return Local(path)
    if kind == "ssh":
        return Ssh(Remote(_required(settings, "host"), settings.get("ssh_config"), args, path))
    image = _required(settings, "image")
    if image.startswith("-"):
        raise KilnError(f"{image!r} is not an image. Options for {kind} belong in the toolchain's `args`.")
    return Apptainer(image, args, path) if kind == "apptainer" else Container(kind, image, args, path)


def _required(settings: Mapping[str, Any], key: str) -> str:
    if not settings.get(key):
        raise KilnError(f"A toolchain with `run: {settings['run']}` needs `{key}:`. Add it.")
    return str(settings[key])


def discover(program: str, images: Sequence[str], *, path: str | None) -> dict[str, Any] | None:
    """Settings for `program` on PATH, or else for the first of `images` that Docker or Podman already has."""
    if shutil.which(program, path=path):
        return {"run": "local"}
    for runtime in ("docker", "podman"):
        with suppress(KilnError):
            for image in images:
                if Container(runtime, image, path=path).image_digest():
                    return {"run": runtime, "image": image}
    return None
