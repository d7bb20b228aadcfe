"""The `compile` program: turns a kit into a bundle, in place, whole or not at all."""

import argparse
import json
import os
import tempfile
from pathlib import Path
from typing import Dict, List

from ..backends.loading import find_compiler
from ..bundle.checksums import CHECKSUMS, file_digest, require_intact
from ..bundle.manifest import MANIFEST, STATEMENT, digest_files, read_manifest, write_manifest
from ..errors import KilnError


def main(folder: Path, arguments: List[str]) -> None:
    parser = argparse.ArgumentParser(prog="compile", description="Run the vendor's compiler, and check what it makes.")
    parser.add_argument("--identity", action="store_true", help="print the compiler's version, and compile nothing")
    if parser.parse_args(arguments).identity:
        manifest = read_manifest(folder)
        print(find_compiler(manifest).tool_identity(manifest))
    else:
        print(f"Compiled {compile_folder(folder)}. This folder is now a bundle: run ./selftest on the device.")


def compile_folder(folder: Path) -> str:
    """Compile a kit, or a bundle again, and return the name of the compiled model."""
    require_intact(folder)
    manifest = read_manifest(folder)
    compiler = find_compiler(manifest)
    if not os.access(folder, os.W_OK):
        raise KilnError(f"{folder} is not writable, and compile adds its files there. Copy it to a folder of your own.")
    # Inside the kit, so that the finished files arrive by renaming.
    with tempfile.TemporaryDirectory(prefix=".compile-", dir=str(folder)) as name:
        scratch = Path(name)
        out = scratch / "out"
        out.mkdir()
        compiled = compiler.compile_kit(folder, manifest, scratch)
        added = digest_files(out)
        compiled["files"] = sorted(added)
        if STATEMENT in manifest["files"]:
            _add_subjects(folder / STATEMENT, added, out / STATEMENT)
            added[STATEMENT] = file_digest(out / STATEMENT)
        write_manifest(out, dict(manifest, kind="bundle", compiled=compiled, files={**manifest["files"], **added}))
        _move_in([*added, MANIFEST, CHECKSUMS], out, folder, scratch / "replaced")
    return str(compiled["file"])


def _add_subjects(source: Path, digests: Dict[str, str], destination: Path) -> None:
    """Make the in-toto statement cover the compiled files, in place of those of an earlier compile."""
    statement = json.loads(source.read_text(encoding="utf-8"))
    subjects = {subject["name"]: subject for subject in statement["subject"]}
    subjects.update({name: {"name": name, "digest": {"sha256": digest}} for name, digest in digests.items()})
    statement["subject"] = [subjects[name] for name in sorted(subjects)]
    destination.write_text(json.dumps(statement, indent=1, sort_keys=True) + "\n", encoding="utf-8")


def _move_in(names: List[str], source: Path, folder: Path, replaced: Path) -> None:
    """Move files into the folder. If that is cut short, put back what was there."""
    try:
        for name in names:
            if (folder / name).is_file():
                _move(folder / name, replaced / name)
            _move(source / name, folder / name)
    except BaseException:
        for name in names:
            if (replaced / name).exists():
                _move(replaced / name, folder / name)
            elif not (source / name).exists():
                (folder / name).unlink()
        raise


def _move(source: Path, destination: Path) -> None:
    destination.parent.mkdir(parents=True, exist_ok=True)
    source.replace(destination)
