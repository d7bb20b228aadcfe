"""Digests of the code and the environment that a step runs, so that a change reruns just what it can affect."""

import hashlib
import re
from collections.abc import Iterator
from functools import cache
from importlib import metadata
from pathlib import Path

from edgekiln.store.digest import sha256_json

# A pattern is enough for formatted code, and several times faster than parsing at every start.
_IMPORT = re.compile(rb"^\s*from (\.+|edgekiln\b)([\w.]*) import (\([^)]*\)|.*)", re.MULTILINE)
_COPIES_RUNTIME = "devices/assemble.py"


@cache
def code_digest(package: Path, *modules: str) -> str:
    files = sorted(files_used(package, *modules))
    return sha256_json(
        {file.relative_to(package).as_posix(): hashlib.sha256(_read(file)).hexdigest() for file in files}
    )


def files_used(package: Path, *modules: str) -> set[Path]:
    """The files of these modules (as in 'steps.read_darknet'), of all that they import, and of their templates."""
    found: set[Path] = set()
    waiting = [file for module in modules for file in _module_files(package, module.split("."))]
    while waiting:
        file = waiting.pop()
        if file not in found:
            found.add(file)
            waiting += _needs(package, file)
    return found


@cache
def _read(file: Path) -> bytes:
    return file.read_bytes()


def _module_files(package: Path, parts: list[str]) -> Iterator[Path]:
    module = package.joinpath(*parts)
    for file in (module.with_name(f"{module.name}.py"), module / "__init__.py"):
        if file.is_relative_to(package) and file.is_file():
            yield file


@cache
def _needs(package: Path, file: Path) -> list[Path]:
    if file.suffix != ".py":
        return []
    source = _read(file)
    needs: list[Path] = []
    for start, rest, names in _IMPORT.findall(source):
        base = package if start == b"edgekiln" else file.parents[len(start) - 1]
        parts = [*base.relative_to(package).parts, *filter(None, rest.decode().split("."))]
        needs += _module_files(package, parts)
        if package.joinpath(*parts).is_dir():
            needs += (
                each for name in re.findall(rb"\w+", names) for each in _module_files(package, [*parts, name.decode()])
            )
    if b"render(" in source or b"PackageLoader(" in source:
        needs += (each for each in file.parent.glob("templates/**/*") if each.is_file())
    if file == package / _COPIES_RUNTIME:
        needs += package.glob("runtime/*.py")
    return needs


@cache
def environment_digest(envs: Path, name: str) -> str:
    return hashlib.sha256(b"".join(_read(file) for file in sorted(envs.glob(f"{name}.*")))).hexdigest()


@cache
def host_digest() -> str:
    """Stands for the environment when conda is turned off, and steps run in Snakemake's own."""
    return sha256_json(sorted(f"{each.name}=={each.version}" for each in metadata.distributions()))
