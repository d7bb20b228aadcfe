"""Whether a folder's files, its SHA256SUMS, its manifest and its in-toto statement all agree. None of it is run."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from edgekiln.bundles.manifests import RawManifest, load_manifest
from edgekiln.errors import KilnError
from edgekiln.runtime.bundle.checksums import CHECKSUMS, compare, read_checksums
from edgekiln.runtime.bundle.manifest import MANIFEST, STATEMENT


class Fault(NamedTuple):
    kind: str  # changed, missing, extra, inconsistent or unreadable
    file: str
    detail: str = ""

    def __str__(self) -> str:
        return f"{self.kind}: {self.file}" + (f": {self.detail}" if self.detail else "")


def find_faults(folder: Path) -> list[Fault]:
    absent = [Fault("missing", name) for name in (CHECKSUMS, MANIFEST) if not (folder / name).is_file()]
    if absent:
        return absent
    try:
        listed = read_checksums(folder)
    except KilnError as error:
        return [Fault("unreadable", CHECKSUMS, _without(folder, error))]
    faults = [Fault(kind, name) for kind, names in compare(folder)._asdict().items() for name in names]
    faults += _special_files(folder, listed, {fault.file for fault in faults})
    try:
        manifest = load_manifest(folder)
    except KilnError as error:
        return [*faults, Fault("unreadable", MANIFEST, _without(folder, error))]
    return [*faults, *_disagreements(listed, manifest), *_false_subjects(folder, manifest)]


def _without(folder: Path, error: KilnError) -> str:
    """The folder may be a scratch one, whose name would only confuse."""
    return str(error).replace(f"{folder}/", "")


def _special_files(folder: Path, listed: dict[str, str], reported: set[str]) -> Iterator[Fault]:
    """What a link points to can change after the check."""
    for path in sorted(folder.rglob("*")):
        name = path.relative_to(folder).as_posix()
        if name not in reported and (path.is_symlink() or not (path.is_file() or path.is_dir())):
            is_ours = any(each == name or each.startswith(f"{name}/") for each in (*listed, CHECKSUMS))
            yield Fault("changed" if is_ours else "extra", name, "it is a link or a device, not a plain file")


def _disagreements(listed: dict[str, str], manifest: RawManifest) -> Iterator[Fault]:
    files = manifest["files"]
    if MANIFEST not in listed:
        yield Fault("inconsistent", MANIFEST, f"{CHECKSUMS} does not list it")
    for name in sorted({*listed, *files} - {MANIFEST}):
        if name not in files or name not in listed:
            yield Fault("inconsistent", name, f"only {MANIFEST if name in files else CHECKSUMS} lists it")
        elif files[name] != listed[name]:
            yield Fault("inconsistent", name, f"{CHECKSUMS} and {MANIFEST} give different digests")
    compiled = manifest.get("compiled")
    for name in [manifest["model_file"], *([compiled["file"]] if compiled else [])]:
        if name not in files:
            yield Fault("inconsistent", name, f"{MANIFEST} names it as the model, but has no digest for it")


def _false_subjects(folder: Path, manifest: RawManifest) -> Iterator[Fault]:
    if STATEMENT not in manifest["files"]:
        if manifest.get("provenance"):
            yield Fault("inconsistent", STATEMENT, f"{MANIFEST} has provenance, but lists no statement")
        return
    if not (folder / STATEMENT).is_file():
        return
    try:
        statement = json.loads((folder / STATEMENT).read_bytes())
        subjects = {each["name"]: each["digest"]["sha256"] for each in statement["subject"]}
    except (ValueError, KeyError, TypeError, RecursionError):
        yield Fault("unreadable", STATEMENT, "it is not an in-toto statement")
        return
    for name, digest in subjects.items():
        if manifest["files"].get(name) != digest:
            yield Fault("inconsistent", str(name), f"{STATEMENT} and {MANIFEST} give different digests")
    if manifest["model_file"] not in subjects:
        yield Fault("inconsistent", manifest["model_file"], f"it is not among the subjects of {STATEMENT}")
