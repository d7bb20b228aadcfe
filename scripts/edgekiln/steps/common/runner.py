"""Runs a step's function for a rule, so that its outputs appear whole or not at all, and are computed only once.

The function gets a `Step`, and its declaration filled in (see `records.spec`), and writes into `step.out`.
"""

import argparse
import json
import logging
import shutil
import signal
import sys
import time
from collections.abc import Callable, Iterable, Mapping
from contextlib import ExitStack
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Generic, TypeVar

from edgekiln.config import machine
from edgekiln.digest import sha256_json
from edgekiln.errors import KilnError
from edgekiln.portability import describe_cpu, is_portable
from edgekiln.records.files import RECORD, TOOL_SUFFIX, read_json, write_json
from edgekiln.records.manifest import StepKey, StepRecord
from edgekiln.records.spec import StepSpec
from edgekiln.steps.common.journal import Journal
from edgekiln.store.atomic import explaining_full_disk, scratch_folder
from edgekiln.store.cache import StepCache
from edgekiln.store.memo import remembered_sha256

log = logging.getLogger(__name__)

_LIBRARIES = ("cv2", "h5py", "keras", "numpy", "onnx", "onnxruntime", "scipy", "tensorflow")

Declared = TypeVar("Declared", bound=StepSpec[Path])


@dataclass(frozen=True)
class Step:
    out: Path  # an empty folder, whose files move to `destination` if the step succeeds
    destination: Path
    threads: int = 1
    facts: dict[str, Any] = field(default_factory=dict)  # what the step adds to its record, and so to the manifest


def run_step(
    declaration: type[Declared],
    function: Callable[[Step, Declared], None],
    *,
    identity: Callable[[Step, Declared], str] | None = None,
) -> None:
    """Run the job that the command line describes. `identity` names the vendor's tool, for the cache key."""
    arguments = _parse_arguments()
    for each in (signal.SIGINT, signal.SIGTERM):
        if signal.getsignal(each) != signal.SIG_IGN:  # as a shell leaves SIGINT for a build in the background
            signal.signal(each, lambda number, _: sys.exit(128 + number))
    started, planned = time.monotonic(), arguments.job
    with Journal(arguments.log, f"{planned['subject']}: {declaration.module}") as journal:
        job = fill_in(declaration, zip(planned["inputs"], arguments.input, strict=True), planned["values"])
        restored = Run(function, job, arguments, journal).complete(identity)
        log.info("%s in %.1f s", "taken from the cache" if restored else "done", time.monotonic() - started)


def fill_in(declaration: type[Declared], inputs: Iterable[tuple[str, Path]], values: Mapping[str, Any]) -> Declared:
    """Return a step's declaration with its files, and with its settings and local values."""
    files: dict[str, Any] = {}
    for name, path in inputs:
        files[name] = [*files.get(name, []), path] if declaration.roles()[name] == "inputs" else path
    return declaration(**files, **values)


def _parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description="A step of the edgekiln workflow. Snakemake starts it.")
    parser.add_argument("job", type=json.loads)
    parser.add_argument("--threads", type=int, required=True)
    parser.add_argument("--log", type=Path, required=True)
    parser.add_argument("--output", type=Path, nargs="+", required=True)
    parser.add_argument("--input", type=Path, nargs="*", required=True)
    return parser.parse_args()


class Run(Generic[Declared]):
    """One job, from its cache key to its outputs in their place."""

    def __init__(
        self, function: Callable[[Step, Declared], None], job: Declared, arguments: argparse.Namespace, journal: Journal
    ) -> None:
        self.function, self.job, self.arguments, self.journal = function, job, arguments, journal
        self.destination: Path = arguments.output[0].parent  # all of a step's outputs are in one folder

    def complete(self, identity: Callable[[Step, Declared], str] | None) -> bool:
        """Return whether the outputs came from the cache."""
        cached = self.job.cached and machine.step_cache_is_on()
        if self.job.owns_folder:
            shutil.rmtree(self.destination, ignore_errors=True)
        beside = self.destination.parent if self.job.owns_folder else self.destination
        with explaining_full_disk(self.destination), scratch_folder(beside) as scratch, ExitStack() as stack:
            step = Step(scratch / "out", self.destination, self.arguments.threads)
            step.out.mkdir()
            described = self._describe()
            if identity:
                described["vendor_tool"] = identity(step, self.job)
            cache, key = StepCache(machine.cache()), sha256_json(described)
            if cached:
                stack.enter_context(cache.lock(key))
            restored = cached and cache.restore(key, step.out)
            if restored:
                for warning in read_json(step.out / RECORD)["warnings"]:
                    log.warning("%s", warning)
            else:
                outputs = self._compute(step, described)
                if cached:
                    cache.save(key, step.out, step=self.job.module, digests=outputs)
            self._move_out(step.out)
            if identity:
                self.arguments.log.with_suffix(TOOL_SUFFIX).write_text(described["vendor_tool"], encoding="utf-8")
        return restored

    def _describe(self) -> StepKey:
        planned = self.arguments.job
        key = StepKey(
            step=self.job.module,
            code=planned["code"],
            environment=planned["environment"],
            settings=self.job.values("setting"),
            inputs=self._input_digests(),
        )
        # TensorFlow's kernels follow the CPU's features and caches, and cannot be held to one set.
        if not is_portable() or planned["environment"]["name"] == "tensorflow":
            key["cpu"] = describe_cpu()
        return key

    def _input_digests(self) -> dict[str, Any]:
        files = {name: path for name, path in self.job.values("input").items() if path}
        for name, paths in self.job.values("inputs").items():
            files |= {f"{name}/{index}": path for index, path in enumerate(paths)}
        return {name: _digest(path) for name, path in files.items()}

    def _compute(self, step: Step, described: StepKey) -> dict[str, str]:
        """Return the digests of the outputs that the record lists."""
        earlier_warnings = len(self.journal.warnings)
        self.function(step, self.job)
        if self._input_digests() != described["inputs"]:
            raise KilnError("An input changed while the step was reading it. Run the build again once it is complete.")
        record: StepRecord = {
            **described,
            "command": f"python -m edgekiln.steps.{self.job.module}",
            "outputs": {}
            if self.job.is_artifact
            else {file.name: _digest(file) for file in sorted(step.out.iterdir())},
            "libraries": {name: str(sys.modules[name].__version__) for name in _LIBRARIES if name in sys.modules},
            "facts": step.facts,
            "warnings": self.journal.warnings[earlier_warnings:],
        }
        write_json(step.out / RECORD, record)
        return record["outputs"]

    def _move_out(self, out: Path) -> None:
        if self.job.is_artifact:
            (out / RECORD).unlink()
        if self.job.owns_folder:
            out.rename(self.destination)
        else:
            for file in out.iterdir():
                file.replace(self.destination / file.name)


def _digest(value: Path) -> Any:
    """A folder has none. Only steps that are never cached read one."""
    return remembered_sha256(value, cache=machine.cache()) if value.is_file() else None
