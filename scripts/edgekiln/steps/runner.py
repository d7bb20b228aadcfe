"""Runs a step's function for a rule, so that its outputs appear whole or not at all, and are computed only once.

The function gets a `Step`, then its inputs and settings by name, and writes into `step.out`.
"""

import argparse
import json
import logging
import shutil
import signal
import sys
import time
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from edgekiln.config import machine
from edgekiln.errors import KilnError
from edgekiln.steps.journal import Journal
from edgekiln.store.atomic import explaining_full_disk, scratch_folder
from edgekiln.store.cache import StepCache
from edgekiln.store.digest import sha256_json
from edgekiln.store.memo import remembered_sha256
from edgekiln.store.records import RECORD, read_json, write_json

log = logging.getLogger(__name__)

_LIBRARIES = ("cv2", "h5py", "keras", "numpy", "onnx", "onnxruntime", "scipy", "tensorflow")
_LISTS = ("records",)  # inputs that hold several files
_ORDER_ONLY = "after"


@dataclass(frozen=True)
class Step:
    out: Path  # an empty folder, whose files move to `destination` if the step succeeds
    destination: Path
    threads: int = 1
    local: dict[str, Any] = field(default_factory=dict)  # see `Job.local`
    facts: dict[str, Any] = field(default_factory=dict)  # what the step adds to its record, and so to the manifest


def run_step(function: Callable[..., None], *, cached: bool = True, identity: Callable[..., str] | None = None) -> None:
    """`identity` takes the function's arguments, and names the vendor's tool for the cache key."""
    arguments = _parse_arguments()
    for each in (signal.SIGINT, signal.SIGTERM):
        if signal.getsignal(each) != signal.SIG_IGN:  # as a shell leaves SIGINT for a build in the background
            signal.signal(each, lambda number, _: sys.exit(128 + number))
    started = time.monotonic()
    with Journal(arguments.log, f"{arguments.job['subject']}: {function.__name__}") as journal:
        restored = _Run(function, arguments, journal).complete(cached and machine.step_cache_is_on(), identity)
        log.info("%s in %.1f s", "taken from the cache" if restored else "done", time.monotonic() - started)


def _parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description="A step of the edgekiln workflow. Snakemake starts it.")
    parser.add_argument("job", type=json.loads)
    parser.add_argument("--threads", type=int, required=True)
    parser.add_argument("--log", type=Path, required=True)
    parser.add_argument("--output", type=Path, nargs="+", required=True)
    parser.add_argument("--input", type=Path, nargs="*", required=True)
    return parser.parse_args()


class _Run:
    def __init__(self, function: Callable[..., None], arguments: argparse.Namespace, journal: Journal) -> None:
        self.function, self.job, self.threads, self.journal = function, arguments.job, arguments.threads, journal
        self.inputs: dict[str, Any] = {}
        for name, path in zip(self.job["inputs"], arguments.input, strict=True):
            if name != _ORDER_ONLY:
                self.inputs[name] = [*self.inputs.get(name, []), path] if name in _LISTS else path
        first = arguments.output[0]
        self.destination: Path = first.parent
        self.keeps_record = first.name == RECORD
        # A report or an archive shares its folder with other steps' outputs. Every other step owns its folder.
        self.owns_folder = first.name in (RECORD, "manifest.json")

    def complete(self, cached: bool, identity: Callable[..., str] | None) -> bool:
        """Return whether the outputs came from the cache."""
        if self.owns_folder:
            shutil.rmtree(self.destination, ignore_errors=True)
        beside = self.destination.parent if self.owns_folder else self.destination
        with explaining_full_disk(self.destination), scratch_folder(beside) as scratch, ExitStack() as stack:
            step = Step(scratch / "out", self.destination, self.threads, self.job["local"])
            step.out.mkdir()
            record = self._describe()
            if identity:
                record["vendor_tool"] = identity(step, **self.inputs, **self.job["settings"])
            cache, key = StepCache(machine.cache()), sha256_json(record)
            if cached:
                stack.enter_context(cache.lock(key))
            restored = cached and cache.restore(key, step.out)
            if restored:
                for warning in read_json(step.out / RECORD)["warnings"]:
                    log.warning("%s", warning)
            else:
                outputs = self._compute(step, record)
                if cached:
                    cache.save(key, step.out, step=record["step"], digests=outputs)
            self._move_out(step.out)
        return restored

    def _describe(self) -> dict[str, Any]:
        """All that the result depends on."""
        return {
            "step": self.function.__name__,
            "code": self.job["code"],
            "environment": self.job["environment"],
            "settings": self.job["settings"],
            "inputs": {name: _digest(value) for name, value in self.inputs.items()},
        }

    def _compute(self, step: Step, record: dict[str, Any]) -> dict[str, str]:
        """Return the digests of the outputs that the record lists."""
        earlier_warnings = len(self.journal.warnings)
        self.function(step, **self.inputs, **self.job["settings"])
        if {name: _digest(value) for name, value in self.inputs.items()} != record["inputs"]:
            raise KilnError("An input changed while the step was reading it. Run the build again once it is complete.")
        versions = {name: str(sys.modules[name].__version__) for name in _LIBRARIES if name in sys.modules}
        made = sorted(step.out.iterdir()) if self.keeps_record else []
        outputs = {file.name: _digest(file) for file in made}
        results = {
            "outputs": outputs,
            "libraries": versions,
            "facts": step.facts,
            "warnings": self.journal.warnings[earlier_warnings:],
        }
        write_json(step.out / RECORD, record | results)
        return outputs

    def _move_out(self, out: Path) -> None:
        if not self.keeps_record:
            (out / RECORD).unlink()
        if self.owns_folder:
            out.rename(self.destination)
        else:
            for file in out.iterdir():
                file.replace(self.destination / file.name)


def _digest(value: Path | list[Path]) -> Any:
    """A folder has none. Only steps that are never cached read one."""
    if isinstance(value, list):
        return [_digest(path) for path in value]
    return remembered_sha256(value, cache=machine.cache()) if value.is_file() else None
