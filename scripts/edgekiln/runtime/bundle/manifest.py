"""manifest.json, which says what a kit or bundle is and how to run it."""

import json
from pathlib import Path
from typing import Any, Dict, Mapping

from ..errors import KilnError
from .checksums import file_digest, list_files, write_checksums

MANIFEST = "manifest.json"
STATEMENT = "provenance.intoto.json"
FORMAT = 2  # the newest that can be read. A manifest has the oldest format that can hold its `detector`
_REQUIRED = ("kind", "target", "device", "precision", "backend", "compiler", "model_file", "detector", "files")


def read_manifest(folder: Path) -> Dict[str, Any]:
    path = folder / MANIFEST
    try:
        manifest = json.loads(path.read_text(encoding="utf-8"))
    except OSError as error:
        raise KilnError(f"{path} cannot be read: {error.strerror}. Is {folder} an unpacked kit or bundle?") from None
    except ValueError as error:
        raise KilnError(f"{path} is not JSON ({error}). Unpack the archive again.") from None
    if not isinstance(manifest, dict) or not isinstance(manifest.get("format"), int):
        raise KilnError(f"{path} has no format number, so it is not the manifest of an edgekiln kit or bundle.")
    if manifest["format"] > FORMAT:
        raise KilnError(
            f"{path} has format {manifest['format']}, but this edgekiln reads formats up to {FORMAT}. "
            "Use the programs in that folder, or upgrade edgekiln."
        )
    absent = [key for key in _REQUIRED if key not in manifest]
    if absent:
        raise KilnError(f"{path} lacks {', '.join(absent)}. Unpack the archive again.")
    return manifest


def write_manifest(folder: Path, manifest: Mapping[str, Any]) -> None:
    """Write the manifest, and a SHA256SUMS that covers it and its `files`."""
    text = json.dumps(manifest, indent=2, sort_keys=True, ensure_ascii=False)
    (folder / MANIFEST).write_text(text + "\n", encoding="utf-8")
    write_checksums(folder, {**manifest["files"], MANIFEST: file_digest(folder / MANIFEST)})


def digest_files(folder: Path) -> Dict[str, str]:
    """A manifest's `files` for all that is in the folder now."""
    return {name: file_digest(folder / name) for name in list_files(folder) if name != MANIFEST}


def seal(folder: Path, manifest: Mapping[str, Any]) -> None:
    """Write the manifest and SHA256SUMS for all that is in the folder now."""
    write_manifest(folder, dict(manifest, files=digest_files(folder)))
