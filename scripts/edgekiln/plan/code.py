"""Digests of the code and the environment that a step runs, so that a change reruns just what it can affect.

A module that copies or imports files by name lists them, as glob patterns, in a constant DEPENDS_ON.
"""

import ast
import hashlib
import os
from collections.abc import Iterator
from functools import cache
from importlib import metadata
from pathlib import Path

from edgekiln.digest import sha256_json


@cache
def code_digest(package: Path, *modules: str) -> str:
    files = sorted(files_used(package, *modules))
    return sha256_json(
        {file.relative_to(package).as_posix(): hashlib.sha256(_read(file)).hexdigest() for file in files}
    )


def files_used(package: Path, *modules: str) -> set[Path]:
    """Return the files of these modules (as in 'steps.check_file'), of all that they import, and of their templates."""
    found: set[Path] = set()
    waiting = [file for module in modules for file in _module_files(package, *module.split("."))]
    while waiting:
        file = waiting.pop()
        if file not in found:
            found.add(file)
            waiting += _needs(package, file)
    return found


@cache
def _read(file: Path) -> bytes:
    return file.read_bytes()


@cache
def _module_files(package: Path, *parts: str) -> list[Path]:
    module = os.path.join(package, *parts)
    return [Path(file) for file in (f"{module}.py", f"{module}/__init__.py") if os.path.isfile(file)]


@cache
def _needs(package: Path, file: Path) -> list[Path]:
    if file.suffix != ".py":
        return []
    source = _read(file)
    needs: list[Path] = []
    for node in _statements(ast.parse(source).body):
        if isinstance(node, ast.Assign) and ast.unparse(node.targets[0]) == "DEPENDS_ON":
            needs += (each for pattern in ast.literal_eval(node.value) for each in package.glob(pattern))
        for first, *parts in _imported(node, file.relative_to(package.parent).parts):
            needs += _module_files(package, *parts) if first == package.name else ()
    if b"render(" in source or b"PackageLoader(" in source:
        needs += (each for each in file.parent.glob("templates/**/*") if each.is_file())
    return needs


def _statements(body: list[ast.stmt]) -> Iterator[ast.stmt]:
    """Yield the statements at any depth, but for those that only a type checker reads."""
    for node in body:
        if not (isinstance(node, ast.If) and getattr(node.test, "id", None) == "TYPE_CHECKING"):
            yield node
            for part in ("body", "handlers", "orelse", "finalbody", "cases"):
                yield from _statements(getattr(node, part, []))


def _imported(node: ast.stmt, place: tuple[str, ...]) -> list[list[str]]:
    """Return the dotted names that a statement in the file at `place` may import as modules."""
    if isinstance(node, ast.Import):
        return [alias.name.split(".") for alias in node.names]
    if not isinstance(node, ast.ImportFrom):
        return []
    module = [*(place[: -node.level] if node.level else ()), *(node.module.split(".") if node.module else ())]
    return [module, *([*module, alias.name] for alias in node.names)]


@cache
def environment_digest(envs: Path, name: str) -> str:
    return hashlib.sha256(b"".join(_read(file) for file in sorted(envs.glob(f"{name}.*")))).hexdigest()


@cache
def host_digest() -> str:
    """Stands for the environment when conda is turned off, and steps run in Snakemake's own."""
    return sha256_json(sorted(f"{each.name}=={each.version}" for each in metadata.distributions()))
