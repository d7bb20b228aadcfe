"""What a manifest says of how it was asked for: the target's config and edgekiln's version, with nothing private."""

import subprocess
from functools import cache
from pathlib import Path
from typing import Any
from urllib.parse import unquote

from edgekiln import __version__
from edgekiln.config.inputs import SourceConfig
from edgekiln.config.schema import Config
from edgekiln.store.urls import public_url


def resolved_config(config: Config, name: str, hardware: dict[str, int]) -> dict[str, Any]:
    """A config that builds this one target. Paths are cut to file names; toolchains, which name hosts, are left out."""
    target = config.targets[name]
    values = target.model_dump(exclude_defaults=True, exclude={"arch", "overlay", "toolchain"})
    values |= {"known_picture": Path(target.known_picture).name} if target.known_picture else {}
    values |= {"precision": target.chosen_precision, **{key: hex(value) for key, value in hardware.items()}}
    values |= {"overlay": target.overlay} if target.overlay == "smartcam" else {}  # it says more than the hardware
    if target.evaluation is None:
        values["evaluation"] = False
    elif target.evaluation.dataset or target.calibration:
        # max_drop concerns publishing alone, so raising it for one night makes no new version.
        values["evaluation"] = target.evaluation.model_dump(exclude_none=True, exclude={"max_drop"})
    used = {part.dataset for part in (target.calibration, target.evaluation) if part and part.dataset}
    return {
        "models": {target.model: _public(config.models[target.model])},
        "datasets": {dataset: _public(config.datasets[dataset]) for dataset in sorted(used)},
        "targets": {name: values},
    }


def _public(section: Any) -> dict[str, Any]:
    sources = {key: _public_source(value) for key, value in section if isinstance(value, SourceConfig)}
    return dict(section.model_dump(exclude_none=True)) | sources


def _public_source(source: SourceConfig) -> dict[str, Any]:
    """A file:// address is a path like any other."""
    urls = [public_url(url) for url in source.addresses if not url.startswith("file:")]
    origin = {"urls": urls} if urls else {"path": Path(source.path or unquote(public_url(source.addresses[0]))).name}
    return origin | source.model_dump(include={"sha256", "md5", "member", "name"}, exclude_none=True)


@cache
def describe_edgekiln(root: Path) -> dict[str, str | None]:
    return {"version": __version__, "commit": _commit(root)}


def _commit(root: Path) -> str | None:
    """A wheel carries the commit that it was built from in a file."""
    if (root / "COMMIT").exists():
        return (root / "COMMIT").read_text().strip()
    if not (root / ".git").exists():
        return None
    try:
        result = subprocess.run(["git", "-C", root, "rev-parse", "HEAD"], capture_output=True, text=True, check=True)
    except (OSError, subprocess.CalledProcessError):
        return None
    return result.stdout.strip()
